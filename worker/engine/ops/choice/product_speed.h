#pragma once

#include "worker/engine/ops/kernels.h"

namespace ablate {

// The FLOP/s of the fastest of `repeats` products of two `size` × `size` matrices.
double ProductSpeed(const Kernels& kernels, int64_t size, int repeats);

// The best ProductSpeed of the device's best kernels for the precision, over sizes that double
// until a product lasts a few milliseconds. It takes about a tenth of a second at most.
double PeakProductSpeed(at::Device device, at::ScalarType dtype);

}  // namespace ablate
