#pragma once

#include <memory>

#include "worker/engine/ops/kernels.h"

namespace ablate {

// On a GPU, kBest is the portable set, since the tuned one is trusted only after gpu/proof.h.
enum class KernelChoice { kBest, kTuned, kPortable };

// Throws BadInput for kTuned where this build has no tuned kernels for the device and precision.
std::unique_ptr<Kernels> MakeKernels(KernelChoice choice, at::Device device, at::ScalarType dtype);

}  // namespace ablate
