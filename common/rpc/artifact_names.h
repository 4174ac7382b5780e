#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ablate/token_shard.h"
#include "common/core/stored_model.h"

// The names that may cross the wire. Each side checks those that it is sent, and none that passes
// can lead out of its folder.
namespace ablate {

inline constexpr std::array kDatasetFiles = {kTrainShard, kValidationShard, kTokenizerFile,
                                             kTokenizerConfigFile, kDatasetManifest};

// An evaluation is kept and moved as a dataset of this one file, whose digest is the dataset's.
inline constexpr std::string_view kEvaluationFile = "evaluation";
// And so are the weights that runs start from (common/core/initial_weights.h).
inline constexpr std::string_view kInitialWeightsFile = "initial_weights";

// In a coordinator's folder.
inline constexpr std::string_view kDatasetsFolder = "datasets";
inline constexpr std::string_view kRunsFolder = "runs";
inline constexpr std::string_view kScratchFolder = "scratch";

// In a run's folder.
inline constexpr std::string_view kCheckpointsFolder = "checkpoints";

// In a worker's folder: the results that it could not report, in a folder for each run.
inline constexpr std::string_view kUnreportedFolder = "unreported";

bool IsDigest(std::string_view text);
bool IsRunId(std::string_view text);
// Both throw BadInput.
void CheckDigest(std::string_view text);
void CheckRunId(std::string_view text);

// A later attempt's checkpoint is the newer one even at an earlier step, since that attempt went
// back for a reason.
struct CheckpointId {
  int64_t attempt = 0;
  int64_t step = 0;
  auto operator<=>(const CheckpointId&) const = default;
};

// Of "checkpoints/attempt-A-step-S.ckpt".
std::optional<CheckpointId> ParseCheckpointName(std::string_view name);
// The A of "model-A".
std::optional<int64_t> ParseModelName(std::string_view name);

// These are relative to the folder of a dataset, a model and a run.
bool IsDatasetFile(std::string_view name);
bool IsModelFile(std::string_view name);
bool IsRunFile(std::string_view name);

// Of a folder that NewPartialPath has named.
bool IsStagingName(std::string_view name);
// The name that an AtomicFile under this one was to get. Any other name stays as it is.
std::string_view FinalNameOf(std::string_view name);

// The attempt in the name of a run's file, which is 0 for the record; nothing for any other name.
std::optional<int64_t> AttemptOfRunFile(std::string_view name);

}  // namespace ablate
