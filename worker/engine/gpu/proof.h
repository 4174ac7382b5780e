#pragma once

#include "ablate/run_spec.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// Holds each of the tuned operations to the portable one in float32, on their device and at this
// model's widths: results and gradients must agree up to rounding, and repeat bit for bit. Throws
// Error that names the operation otherwise.
void ProveKernels(const Kernels& tuned, const ModelConfig& model);

// All of the model that ProveKernels looks at.
std::string ProvenWidths(const ModelConfig& model);

}  // namespace ablate
