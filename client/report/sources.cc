#include "client/report/sources.h"

#include <algorithm>
#include <format>
#include <set>
#include <utility>

#include "ablate/mixers.h"
#include "client/render/secrets.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr size_t kMostSourceBytes = size_t{8} << 20;

class SourceReader {
 public:
  explicit SourceReader(const SweepResults& results) : results_(results) {}

  void ReadSweepFile() {
    const std::vector<std::string> texts = FirstColumn(
        results_.reader()("SELECT text FROM sweep_files WHERE sweep = ?1 AND path = 'sweep.yaml'",
                          {results_.sweep()}));
    for (const std::string& text : texts) Add("sweep.yaml", text);
    sources_.notes.emplace_back(
        texts.empty() ? "The sweep's file was not stored. Submit it again to store it; finished "
                        "runs are reused."
                      : "The sweep's file is as it was run: with the changes of --set, and without "
                        "comments.");
  }

  // The code comes from the runs' specs, which every sweep has.
  void ReadVariants(const StoredRun& run) {
    const auto names = ParseJson(run.result.labels.layer_mixers, "a list of mixers")
                           .get<std::vector<std::string>>();
    if (std::ranges::all_of(names, [&](const std::string& name) { return seen_.contains(name); }))
      return;
    const std::vector<std::string> models = FirstColumn(results_.reader()(
        "SELECT json_extract(spec, '$.model') FROM runs WHERE sweep = ?1 AND position = ?2 "
        "AND run = ?3",
        {results_.sweep(), run.position, run.id}));
    if (models.empty()) return;  // The sweep has been submitted anew.
    const Json model = ParseJson(models[0], "a run's spec");
    for (size_t layer = 0; layer < names.size(); ++layer) {
      if (!seen_.insert(names[layer]).second) continue;
      if (model.at("layer_mixers").at(layer).get<std::string>() != kPythonVariant) continue;
      AddVariant(names[layer], PythonOf(model, layer));
    }
  }

  Sources Finish() && {
    if (has_secret_) {
      sources_.notes.push_back(
          std::format("{} stands for what looked like a password or a token.", kHiddenSecret));
    }
    if (left_out_ > 0) {
      sources_.notes.push_back(
          std::format("To keep this page small, it leaves out {}, which ablate bundle writes.",
                      Counted(left_out_, "file")));
    }
    return std::move(sources_);
  }

 private:
  // A spec with one design of mixer has its fields among the model's own.
  static const Json& PythonOf(const Json& model, size_t layer) {
    if (!model.contains("mixers")) return model.at("python");
    for (const Json& mixer : model["mixers"]) {
      for (const Json& own : mixer.at("layers")) {
        if (own.get<size_t>() == layer) return mixer.at("python");
      }
    }
    return model.at("python");
  }

  void AddVariant(const std::string& name, const Json& python) {
    Add(name + ".py", python.at("source").get<std::string>());
    const Json modules = python.value("modules", Json::object());
    for (const auto& [path, text] : modules.items()) {
      Add(std::format("{}, which {}.py imports", path, name), text.get<std::string>());
    }
  }

  void Add(std::string name, const std::string& text) {
    if (bytes_ + text.size() > kMostSourceBytes) {
      ++left_out_;
      return;
    }
    bytes_ += text.size();
    std::string shown = WithoutSecrets(text);
    has_secret_ = has_secret_ || shown != text;
    sources_.files.push_back({std::move(name), WithPlainLineEnds(shown)});
  }

  static std::string WithPlainLineEnds(std::string_view text) {
    std::string plain;
    for (size_t i = 0; i < text.size(); ++i) {
      if (!text.substr(i).starts_with("\r\n")) plain += text[i];
    }
    return plain;
  }

  const SweepResults& results_;
  Sources sources_;
  std::set<std::string> seen_;  // The names of variants.
  size_t bytes_ = 0;
  int64_t left_out_ = 0;
  bool has_secret_ = false;
};

}  // namespace

Sources ReadSources(const SweepResults& results, std::span<const StoredRun> runs) {
  SourceReader reader(results);
  reader.ReadSweepFile();
  for (const StoredRun& run : runs) reader.ReadVariants(run);
  return std::move(reader).Finish();
}

}  // namespace ablate
