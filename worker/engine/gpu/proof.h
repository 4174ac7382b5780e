#pragma once

#include <string>

#include "ablate/run_spec.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// Holds each of the tuned operations to the portable one in float32, on their device and at this
// model's widths: results and gradients must agree up to rounding, and repeat bit for bit, the
// latter also for `micro_batch` whole sequences. Throws Error that names the operation otherwise.
void ProveKernels(const Kernels& tuned, const ModelConfig& model, int64_t micro_batch = 1);

// All of the model that ProveKernels looks at.
std::string ProvenWidths(const ModelConfig& model);

}  // namespace ablate
