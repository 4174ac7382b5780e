#pragma once

#include "ablate/run_spec.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// For the positions from 0 to `length`. In a model without positions every angle is 0, so that no
// kernel and no variant needs a second path.
RotaryTable MakeRotaryTable(const ModelConfig& model, int64_t length, at::Device device);

}  // namespace ablate
