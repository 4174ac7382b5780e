#pragma once

#include <filesystem>

#include "ablate/run_spec.h"
#include "worker/engine/model/decoder.h"

namespace ablate {

// Overwrites the tensors that the run keeps of its initial weights (common/core/initial_weights.h).
// Throws BadInput if the file is damaged, or if none fits.
void StartFrom(const std::filesystem::path& weights, const RunSpec& run, const Decoder& model);

}  // namespace ablate
