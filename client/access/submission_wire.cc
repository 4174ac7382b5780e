#include "client/access/submission_wire.h"

#include <google/protobuf/util/json_util.h>

#include <map>

#include "ablate/v1/sweep_service.pb.h"
#include "client/data/pretrained_model.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/output_file.h"
#include "common/rpc/artifact_names.h"

namespace ablate {
namespace {

constexpr int kSubmissionFileFormat = 1;

// Those that do not follow from the run's other fields, so that a program may change those alone.
std::string UnusualLabels(const SweepRun& run) {
  const CellLabels& labels = run.labels;
  const CellLabels usual = UsualLabels(labels.variant, labels.placement, labels.grid, run.spec);
  return labels == usual ? "" : Serialize(labels, &usual);
}

void ToWire(const SweepRun& run, v1::SweepRun& wire) {
  wire.set_variant(run.labels.variant);
  wire.set_placement(run.labels.placement);
  wire.set_grid(run.labels.grid);
  wire.set_spec(Serialize(run.spec));
  wire.set_execution(Serialize(run.execution));
}

void ToWire(const SeedRule& rule, v1::SeedRule& wire) {
  wire.set_min(rule.min);
  wire.set_max(rule.max);
  wire.set_margin(rule.margin);
  wire.set_metric(rule.metric);
}

Json JsonOfPart(const v1::SubmitRequest& part) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  const auto status = google::protobuf::util::MessageToJsonString(part, &text, options);
  if (!status.ok()) throw Error("cannot write the sweep as JSON: " + std::string(status.message()));
  return ParseJson(text, "a part of the sweep");
}

bool IsSubmissionFile(std::string_view content) {
  return content.starts_with(R"({"datasets":{")") &&
         content.find(R"("parts":[{)") != std::string_view::npos;
}

}  // namespace

bool ForEachPart(const Submission& submission,
                 const std::function<bool(const v1::SubmitRequest&)>& take) {
  v1::SubmitRequest part;
  part.set_sweep(submission.name);
  part.set_priority(submission.priority);
  part.set_total_runs(std::ssize(submission.runs));
  if (const auto& rule = submission.design.seed_rule) ToWire(*rule, *part.mutable_seed_rule());
  Design rest = submission.design;
  rest.seed_rule.reset();
  if (rest != Design()) part.set_design(Serialize(rest));
  v1::Origin& origin = *part.mutable_origin();
  origin.set_user(submission.origin.user);
  origin.set_path(submission.origin.path);
  origin.set_replaces(submission.origin.replaces);
  std::map<std::vector<std::string>, int> suites = {{{}, 0}};
  std::map<CellLabels, std::string> cells;
  size_t bytes = 0;
  const auto make_room = [&] {
    if (bytes < kPartBytes) return true;
    if (!take(part)) return false;
    part.clear_runs();
    part.clear_suites();
    part.clear_files();
    part.clear_seed_rule();
    part.clear_design();
    part.clear_origin();
    bytes = 0;
    return true;
  };
  for (const auto& [path, text] : submission.origin.files) {
    if (!make_room()) return false;
    (*part.mutable_files())[path] = text;
    bytes += path.size() + text.size();
  }
  for (const SweepRun& run : submission.runs) {
    if (!make_room()) return false;
    v1::SweepRun& wire = *part.add_runs();
    ToWire(run, wire);
    const auto [cell, is_first] = cells.try_emplace(run.labels);
    if (is_first) cell->second = UnusualLabels(run);
    wire.set_labels(cell->second);
    const auto [suite, is_new] =
        suites.try_emplace(run.evaluations, static_cast<int>(suites.size()));
    if (is_new) {
      v1::Suite& added = *part.add_suites();
      added.mutable_digests()->Assign(run.evaluations.begin(), run.evaluations.end());
      bytes += added.ByteSizeLong();
    }
    wire.set_suite(suite->second);
    bytes += wire.ByteSizeLong();
  }
  return take(part);
}

void WriteSubmissionFile(const sweep::SweepPlan& plan, const std::filesystem::path& file) {
  Json json = {{"format", kSubmissionFileFormat}};
  const auto add_file = [&](const std::string& digest, std::string_view name,
                            const std::filesystem::path& path) {
    json["datasets"][digest][std::string(name)] = std::filesystem::absolute(path).string();
  };
  for (const Dataset& dataset : plan.datasets) {
    for (const auto name : kDatasetFiles) add_file(dataset.digest, name, dataset.dir / name);
  }
  for (const auto& [digest, path] : plan.evaluations) add_file(digest, kEvaluationFile, path);
  for (const auto& [digest, model] : sweep::PretrainedModelsOf(plan))
    add_file(digest, kInitialWeightsFile, model->WriteWeights(DefaultCacheDirectory()));
  ForEachPart(plan.submission, [&](const v1::SubmitRequest& part) {
    json["parts"].push_back(JsonOfPart(part));
    return true;
  });
  WriteFileAtomically(CheckedOutputFile(file, {"a submission", {".json"}, IsSubmissionFile}),
                      DumpJson(json) + "\n");
}

}  // namespace ablate
