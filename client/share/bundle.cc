#include "client/share/bundle.h"

#include <algorithm>
#include <format>
#include <map>
#include <utility>
#include <vector>

#include "client/access/names.h"
#include "client/render/note.h"
#include "client/render/secrets.h"
#include "client/render/values.h"
#include "client/share/bundle_inputs.h"
#include "client/share/bundle_results.h"
#include "client/sweep/record.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/output_file.h"
#include "common/rpc/folders.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBundleGuide = R"(# A bundle of ablate

To repeat the sweep, run this in any folder:

    ablate run PATH/TO/sweep.yaml

It says whether its runs are those of the bundle before it trains. It also runs the Python files in
variants/, if there are any, so read them first.

| File | What it holds |
|---|---|
| sweep.yaml | The sweep. Where a path in it is absolute, change it to your copy of that data. |
| bundle.json | The data's digests and sources, and the versions that trained the runs |
| results.csv | The verdicts, as `ablate results` gave them |
| runs.csv, metrics.csv | Each run, and its final metrics |
| variants/, tokenizers/, tasks/, data/ | What the sweep needs, as far as it is here |
)";

std::map<std::string, std::string> StoredFilesOf(const Reader& read, const std::string& sweep) {
  std::map<std::string, std::string> files;
  const Table stored = read("SELECT path, text FROM sweep_files WHERE sweep = ?1", {sweep});
  for (const std::vector<Value>& row : stored.rows) {
    files[TextOf(row[0])] = TextOf(row[1]);
  }
  if (!files.contains(std::string(sweep::kRecordFile))) {
    throw BadInput(std::format(
        "the file of sweep {} is not stored, as when an earlier ablate or another program "
        "submitted "
        "it; run or submit that file again, which repeats no finished run, and heed its notes",
        sweep));
  }
  return files;
}

// Hiding one, as the report does, would change the runs' ids.
void RefuseCredentials(const std::map<std::string, std::string>& files) {
  for (const auto& [path, text] : files) {
    if (path == sweep::kRecordFile) continue;
    const std::string hidden = WithoutSecrets(text);
    if (hidden == text) continue;
    const auto first = std::ranges::mismatch(text, hidden).in1;
    throw BadInput(std::format(
        "line {} of the bundle's {} would hold what looks like a password, a token or a key; take "
        "it out and run the sweep again, or pass --no-secret-check if it is none",
        std::count(text.begin(), first, '\n') + 1, path));
  }
}

// `places` has a path for each of the record's inputs.
std::string WithPaths(const std::string& yaml, const sweep::SweepRecord& record,
                      const std::vector<std::string>& places) {
  std::map<std::pair<size_t, size_t>, std::string> values;
  for (size_t i = 0; i < places.size(); ++i) {
    for (const sweep::PathMention& mention : record.inputs[i].mentions) {
      values[{mention.begin, mention.end}] = sweep::YamlScalar(mention.prefix + places[i]);
    }
  }
  std::string text;
  size_t done = 0;
  for (const auto& [span, value] : values) {
    if (span.first < done || span.second < span.first || span.second > yaml.size()) {
      throw BadInput("the sweep's record does not fit its text; submit the sweep again");
    }
    text += yaml.substr(done, span.first - done) + value;
    done = span.second;
  }
  return text + yaml.substr(done);
}

// Without this key the threads would follow the machine and --slots, and the weights with them.
std::string ThreadsLine(const Reader& read, const std::string& sweep) {
  const Table used = read(R"(
      SELECT DISTINCT device, threads FROM runs WHERE sweep = ?1 AND threads IS NOT NULL)",
                          {sweep});
  if (std::ranges::none_of(used.rows, [](const auto& row) { return TextOf(row[0]) == "cpu"; })) {
    return "";
  }
  if (used.rows.size() > 1) {
    Note("The runs had different threads or devices, so a repeat may round differently.");
    return "";
  }
  return std::format("resources.threads: {}  # As trained; another number rounds differently.\n",
                     IntegerOf(used.rows[0][1]));
}

void RequireSameData(const fs::path& sweep_file, const sweep::Fingerprint& fingerprint) {
  const sweep::SweepPlan plan = sweep::PreviewSweep(
      sweep_file, {}, [](std::string_view) {}, [](std::vector<sweep::Trial>&) {});
  if (!sweep::DepartsFrom(plan, fingerprint)) return;
  throw BadInput(
      "the data has changed since the sweep was submitted, so a copy would not repeat it; restore "
      "the data, or leave out --with-data");
}

}  // namespace

void WriteBundle(const BundleRequest& request) {
  RequireFolderName(request.folder);
  const Source source = ResolveSource(request.source);
  const Reader read = OpenReader(source);
  RequireSweep(read, request.sweep);
  std::map<std::string, std::string> files = StoredFilesOf(read, request.sweep);
  const sweep::SweepRecord record = sweep::ParseSweepRecord(files[std::string(sweep::kRecordFile)]);

  if (!request.skips_secret_check) RefuseCredentials(files);

  NewFolder folder(request.folder);
  const fs::path& root = folder.path();
  // At once, since it keeps a folder within the corpus from being read as part of that.
  Json manifest = sweep::ManifestOf(record.fingerprint);
  WriteFileAtomically(root / sweep::kBundleManifest, DumpJson(manifest));
  const std::vector<std::string> places =
      PlaceInputs(source, record, files, request.with_data, root);
  std::string yaml = WithPaths(files[std::string(sweep::kSweepTextFile)], record, places);
  if (!record.sets_threads) yaml += ThreadsLine(read, request.sweep);
  WriteFileAtomically(root / sweep::kSweepTextFile, yaml);
  if (request.with_data) RequireSameData(root / sweep::kSweepTextFile, record.fingerprint);

  manifest["sweep"] = request.sweep;
  manifest["trained_with"] = VersionsOfRuns(read, request.sweep);
  manifest["sources"] = Json::array();
  std::vector<std::string> outside;
  for (size_t i = 0; i < places.size(); ++i) {
    manifest["sources"].push_back({{"original", record.inputs[i].path}, {"path", places[i]}});
    if (places[i] == record.inputs[i].path) outside.push_back(places[i]);
  }
  WriteFileAtomically(root / sweep::kBundleManifest, DumpJson(manifest, 1) + "\n");
  WriteResultTables(read, request.sweep, root);
  WriteFileAtomically(root / "README.md", kBundleGuide);
  folder.Commit();

  Note(std::format("Wrote {}. `ablate run {}` repeats the sweep.", request.folder.string(),
                   (request.folder / sweep::kSweepTextFile).string()));
  if (outside.empty()) return;
  Note(std::format("It names {}{} without holding a copy{}.", outside.front(),
                   outside.size() > 1 ? std::format(" and {} more", outside.size() - 1) : "",
                   request.with_data ? "" : "; --with-data copies the data too"));
}

}  // namespace ablate
