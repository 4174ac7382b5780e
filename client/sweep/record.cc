#include "client/sweep/record.h"

#include <algorithm>
#include <format>
#include <optional>
#include <set>
#include <utility>

#include "ablate/token_shard.h"
#include "ablate/version.h"
#include "client/data/tasks/tasks.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/digest/digest.h"
#include "common/base/files.h"
#include "common/base/text/spelling.h"

namespace ablate::sweep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathMention, begin, end, prefix)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedDataset, digest, vocabulary, train_tokens,
                                   validation_tokens, has_tokenizer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Fingerprint, ablate_version, runs_digest, datasets,
                                   initial_weights, fixed_texts, evaluations)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RecordedInput, key, path, mentions, stored_as, tokenizer_of,
                                   task_files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SweepRecord, fingerprint, inputs, sets_threads)

namespace {

namespace fs = std::filesystem;
using StoredFiles = std::map<std::string, std::string>;

constexpr int kRecordFormat = 1;
// The key of a manifest's format, which also tells it from other programs' files of that name.
constexpr const char* kBundleFormatKey = "ablate_bundle";

template <typename Record>
Record ReadRecord(const Json& json, const char* format_key, const std::string& what) {
  try {
    if (json.at(format_key).get<int>() > kRecordFormat) {
      throw BadInput(what + " is from a newer ablate; upgrade this one");
    }
    return json.get<Record>();
  } catch (const Json::exception& error) {
    throw BadInput(std::format("{} is damaged: {}", what, error.what()));
  }
}

Fingerprint FingerprintOf(const SweepPlan& plan) {
  Fingerprint fingerprint;
  fingerprint.ablate_version = ProductVersion();
  std::vector<std::string_view> ids;
  ids.reserve(plan.submission.runs.size());
  for (const SweepRun& run : plan.submission.runs) ids.emplace_back(run.id);
  std::ranges::sort(ids);
  Digest digest;
  for (const std::string_view id : ids) digest.Add(id);
  if (!ids.empty() && !ids.front().empty()) fingerprint.runs_digest = digest.Finish();
  std::set<std::vector<int64_t>> fixed_texts;
  for (const SweepRun& run : plan.submission.runs) {
    if (!run.spec.model.init_from.empty())
      fingerprint.initial_weights.insert(run.spec.model.init_from);
    if (!run.spec.fixed_tokens.empty()) fixed_texts.insert(run.spec.fixed_tokens);
  }
  for (const auto& tokens : fixed_texts) fingerprint.fixed_texts.insert(DigestOf(DumpJson(tokens)));
  for (const Dataset& dataset : plan.datasets) {
    fingerprint.datasets.push_back({dataset.digest, dataset.vocabulary, dataset.train_tokens,
                                    dataset.validation_tokens,
                                    fs::exists(dataset.dir / kTokenizerFile)});
  }
  for (const EvaluationFile& file : plan.evaluations)
    fingerprint.evaluations.push_back(file.digest);
  return fingerprint;
}

// Each variant has a folder of its own, in which it finds what it imports wherever that came from.
// Returns the variant's path, which is empty if the input is none. Returns nothing if two of its
// files would have one path there.
std::optional<std::string> StoreVariant(const fs::path& file, const SweepFile& sweep,
                                        const std::vector<Trial>& trials, StoredFiles& files) {
  constexpr std::string_view kOwnPackage = "ablate_variant/";  // Of relative imports.
  const auto variant =
      std::ranges::find(sweep.variants, file.stem().string(), &VariantChoice::name);
  if (file.extension() != ".py" || variant == sweep.variants.end() || !variant->is_python())
    return "";
  const std::string folder = "variants/" + variant->name + "/";
  const auto store = [&](const std::string& name, const std::string& text) {
    return files.try_emplace(name, text).first->second == text;
  };
  for (const Trial& trial : trials) {
    if (trial.variant != variant->name || !trial.python) continue;
    for (const auto& [path, text] : trial.python->modules) {
      if (!path.ends_with(".py") && !path.ends_with('/')) continue;
      const size_t start = path.starts_with(kOwnPackage) ? kOwnPackage.size() : 0;
      if (!store(folder + path.substr(start), text)) return std::nullopt;
    }
  }
  std::string path = folder + variant->name + ".py";
  if (!store(path, variant->source)) return std::nullopt;
  return path;
}

// A dataset has its tokenizer with all that the files beside it said, so that copy can stand alone.
std::string DatasetWithTokenizer(const fs::path& file, const std::vector<Dataset>& datasets) {
  const TokenizerFile tokenizer = ReadTokenizerFile(file);
  const std::string end_of_text = ConfiguredEndOfText(tokenizer.path);
  for (const Dataset& dataset : datasets) {
    const fs::path own = dataset.dir / kTokenizerFile;
    if (fs::exists(own) && ReadFile(own) == tokenizer.json &&
        (end_of_text.empty() || end_of_text == ConfiguredEndOfText(own))) {
      return dataset.digest;
    }
  }
  return "";
}

// None if a template takes its rows from outside the folder, where a copy would not find them.
StoredFiles DigestsOfTasks(const fs::path& folder, const EvalSection& eval) {
  StoredFiles digests;
  for (const Node& named : eval.tasks) {
    const bool is_all = Fold(named.text) == "all";
    for (const std::string& name : is_all ? tasks::BuiltInTasks() : std::vector{named.text}) {
      const tasks::Task task = tasks::FindTask(name, folder);
      for (const fs::path& file : tasks::FilesOf(task)) {
        const fs::path within = file.lexically_normal().lexically_relative(folder);
        if (!within.empty() && *within.begin() != "..") {
          digests[within] = DigestOfFile(file);
        } else if (!task.template_file.empty()) {
          return {};
        }
      }
    }
  }
  return digests;
}

bool FitsLimits(const StoredFiles& files) {
  size_t total = 0;
  for (const auto& [path, text] : files) {
    if (path.size() + text.size() > kMaxOriginFileBytes) return false;
    total += path.size() + text.size();
  }
  return total <= kMaxOriginBytes;
}

// The first of the plan's datasets that the fingerprint lacks, or null.
const Dataset* OtherDataset(const SweepPlan& plan, const Fingerprint& fingerprint) {
  const auto other = std::ranges::find_if(plan.datasets, [&](const Dataset& dataset) {
    return std::ranges::count(fingerprint.datasets, dataset.digest, &RecordedDataset::digest) == 0;
  });
  return other == plan.datasets.end() ? nullptr : &*other;
}

// The key whose content the bundle's runs did not have, or nothing.
std::string_view OtherInput(const Fingerprint& ours, const Fingerprint& theirs) {
  if (!std::ranges::includes(theirs.initial_weights, ours.initial_weights))
    return "model.init_from";
  return std::ranges::includes(theirs.fixed_texts, ours.fixed_texts) ? "" : "data.fixed_text";
}

std::string CompareFingerprints(const SweepPlan& plan, const Fingerprint& theirs) {
  const Fingerprint ours = FingerprintOf(plan);
  if (const Dataset* other = OtherDataset(plan, theirs)) {
    std::vector<std::string> datasets;
    datasets.reserve(theirs.datasets.size());
    for (const RecordedDataset& dataset : theirs.datasets) {
      datasets.push_back(std::format("{:.12} with {} training tokens", Escape(dataset.digest),
                                     WithCommas(dataset.train_tokens)));
    }
    return std::format(
        "Warning: the data differs from the bundle's, so these are other runs and no repeat of its "
        "results. Its digest is {:.12} with {} training tokens, and the bundle has {}.",
        other->digest, WithCommas(other->train_tokens), datasets.empty() ? "none" : Join(datasets));
  }
  if (const std::string_view key = OtherInput(ours, theirs); !key.empty()) {
    return std::format(
        "Warning: the content of {} differs from the bundle's, so these are other runs and no "
        "repeat of its results.",
        key);
  }
  if (ours.runs_digest.empty()) {
    return "These runs have no ids yet, so they were not compared with the bundle's.";
  }
  if (ours.runs_digest != theirs.runs_digest) {
    return std::format(
        "Warning: these runs differ from the bundle's, since its sweep or a file that it names has "
        "been changed{}.",
        ours.ablate_version == theirs.ablate_version
            ? ""
            : ", or since it is from ablate " + Escape(theirs.ablate_version));
  }
  if (ours.evaluations != theirs.evaluations) {
    return "Warning: these are the bundle's runs, but the tasks that score them differ from its.";
  }
  return "These are the bundle's runs, with the same ids.";
}

}  // namespace

StoredFiles RecordSweep(const SweepFile& sweep, const std::vector<Trial>& trials,
                        const SweepPlan& plan, Notes& notes) {
  SweepText text = WriteSweepText(sweep.name, sweep.entries, sweep.paths, notes);
  StoredFiles files;
  SweepRecord record;
  record.fingerprint = FingerprintOf(plan);
  record.sets_threads = sweep.settings.Find("resources.threads") != nullptr;
  std::map<std::pair<std::string, std::string>, size_t> indices;
  for (auto& [found, mention] : text.paths) {
    const auto [index, is_new] = indices.try_emplace({found.key, found.absolute}, indices.size());
    if (is_new) record.inputs.emplace_back();
    RecordedInput& input = record.inputs[index->second];
    input.mentions.push_back(std::move(mention));
    if (!is_new) continue;
    input.key = found.key;
    input.path = found.absolute;
    if (input.key == "data.tokenizer") {
      input.tokenizer_of = DatasetWithTokenizer(input.path, plan.datasets);
    } else if (input.key == "eval.task_dir") {
      input.task_files = DigestsOfTasks(input.path, *sweep.eval);
    } else if (!input.key.empty() && !input.key.starts_with("data.")) {
      const std::optional<std::string> stored = StoreVariant(input.path, sweep, trials, files);
      if (!stored) {
        notes.Add(std::format(
            "two of the modules of {} have one name, so `ablate bundle` will refuse this sweep; "
            "rename one",
            input.path));
        return {};
      }
      input.stored_as = *stored;
    }
  }
  Json json = record;
  json["format"] = kRecordFormat;
  files[std::string(kRecordFile)] = DumpJson(json);
  files[std::string(kSweepTextFile)] = std::move(text.yaml);
  if (FitsLimits(files)) return files;
  notes.Add("the sweep's text is too long to store, so `ablate bundle` will refuse this sweep");
  return {};
}

SweepRecord ParseSweepRecord(std::string_view text) {
  const std::string what = "the sweep's record";
  return ReadRecord<SweepRecord>(ParseJson(text, what), "format", what);
}

Json ManifestOf(const Fingerprint& fingerprint) {
  Json manifest = fingerprint;
  manifest[kBundleFormatKey] = kRecordFormat;
  return manifest;
}

bool DepartsFrom(const SweepPlan& plan, const Fingerprint& fingerprint) {
  const Fingerprint ours = FingerprintOf(plan);
  return OtherDataset(plan, fingerprint) != nullptr || !OtherInput(ours, fingerprint).empty() ||
         (!ours.runs_digest.empty() && ours.runs_digest != fingerprint.runs_digest);
}

void CompareWithBundle(const fs::path& file, const SweepPlan& plan,
                       const std::function<void(std::string_view)>& note) {
  const fs::path manifest = file.parent_path() / kBundleManifest;
  std::error_code ignored;
  if (file.filename() != kSweepTextFile || !fs::is_regular_file(manifest, ignored)) return;
  const std::string text = ReadFile(manifest);
  if (text.find(kBundleFormatKey) == std::string::npos) return;
  note(CompareFingerprints(plan, ReadRecord<Fingerprint>(ParseJson(text, manifest.string()),
                                                         kBundleFormatKey, manifest)));
}

}  // namespace ablate::sweep
