#pragma once

#include <memory>

#include "worker/engine/ops/kernels.h"

namespace ablate::cpu {

// Float32 kernels that use the widest vectors of the CPU they run on.
std::unique_ptr<Kernels> MakeCpuKernels();

}  // namespace ablate::cpu
