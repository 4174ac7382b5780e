#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/data/dataset.h"
#include "client/data/hub/catalog.h"
#include "client/data/pretrained_model.h"
#include "client/sweep/trials.h"
#include "common/study/submission.h"

namespace ablate::sweep {

// An Evaluation's text in the cache.
struct EvaluationFile {
  std::string digest;  // Of the file's bytes.
  std::filesystem::path path;
};

// What planning knows of a run beyond its spec.
struct RunFacts {
  int64_t baseline_parameters = 0;
  // Without running a Python variant, the spec lacks its size, and so its steps under train.flops.
  bool has_size = true;
  bool has_length = true;
  std::optional<double> python_flops = 0;             // As in ablate/costs.h, if they are known.
  std::optional<double> python_cache_bytes = 0;       // Of all its Python layers, likewise.
  std::shared_ptr<const PretrainedModel> pretrained;  // Null without model.init_from.
};

struct SweepPlan {
  // The runs for tuning come first. Within a stage, seed 0 of every cell comes before any seed 1.
  Submission submission;
  std::vector<RunFacts> facts;              // For each of its runs.
  std::vector<Dataset> datasets;            // Those that the runs name.
  std::vector<EvaluationFile> evaluations;  // Likewise, each once.
  std::vector<hub::Request> missing;        // What is yet to be fetched. Only a preview has any.
};

// Those that its runs start from, by the digests of their weights.
std::map<std::string, const PretrainedModel*> PretrainedModelsOf(const SweepPlan& plan);

// Reads a sweep file, applies overrides such as "train.lr=1e-3", prepares its data in the cache and
// resolves its runs. Throws BadInput with the file, line and cause. `note` gets lines for the user:
// progress, and choices such as two placements that are one run. Public data that is not in the
// cache is bad input, with the command that fetches it. `judge` gets the trials of all mixers but
// `standard`, before any data is prepared.
SweepPlan PlanSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                    const std::function<void(std::string_view)>& note, const TrialJudge& judge);

// The same, for showing alone. While anything is missing it prepares no data, and the runs have
// neither ids nor evaluations. The runs of a Python variant that `judge` does not run have no ids,
// and their specs lack its PythonFacts.
SweepPlan PreviewSweep(const std::filesystem::path& file, const std::vector<std::string>& overrides,
                       const std::function<void(std::string_view)>& note, const TrialJudge& judge);

// What a sweep needs fetched. It checks the file, and prepares nothing.
std::vector<hub::Request> MissingDownloads(const std::filesystem::path& file,
                                           const std::vector<std::string>& overrides);

}  // namespace ablate::sweep
