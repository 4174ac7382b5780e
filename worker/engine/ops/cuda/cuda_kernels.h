#pragma once

#include <memory>

#include "worker/engine/ops/kernels.h"

namespace ablate::cuda {

// Fused CUDA kernels between LibTorch's matrix products and its softmax attention. `bf16_cores`
// says whether the GPU's tensor cores multiply bf16, as those of compute capability 8.0 do.
std::unique_ptr<Kernels> MakeCudaKernels(at::Device device, at::ScalarType dtype, bool bf16_cores);

}  // namespace ablate::cuda
