#pragma once

#include "ablate/measurements.h"
#include "ablate/run_spec.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// Adds to a run's final metrics those that let unlike runs be compared: `train_flops`, and each
// validation loss in bits a byte. What cannot be counted is left out, since it is not worth the
// training's result.
void AddComparableMetrics(const AttemptSpec& spec, const Kernels& kernels, Metrics& metrics);

}  // namespace ablate
