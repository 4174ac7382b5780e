// A machine whose GPUs are the ones that CUDA_VISIBLE_DEVICES names, or one if that is not set.

#include <ATen/ops/addmm.h>
#include <torch/library.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "tests/emulation/graph.h"
#include "tests/emulation/threads.h"
#include "worker/engine/ops/cuda/cuda_kernels.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate::emulation {
namespace {

class EmulatedGpu : public Gpu {
 public:
  GpuCensus Census() const override {
    const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
    const std::string_view visible = variable ? variable : "0";
    if (visible.empty()) return {.problem = "CUDA_VISIBLE_DEVICES is empty"};
    return {static_cast<int>(std::ranges::count(visible, ',')) + 1, 16'000'000'000};
  }
  at::Device Open() const override { return at::kCPU; }
  std::string Describe() const override { return quirks.old ? "old emulated GPU" : "emulated GPU"; }
  std::unique_ptr<Kernels> MakeTunedKernels(at::ScalarType dtype) const override {
    return cuda::MakeCudaKernels(at::kCPU, dtype, /*bf16_cores=*/!quirks.old);
  }
  std::function<void()> Capture(const std::function<void()>& work) const override {
    return emulation::Capture(work);
  }
  void ReleaseSpareMemory() const override {}
  void ForgetPeakMemory() const override {}
};

const bool kRegistered = RegisterGpu(std::make_unique<EmulatedGpu>());

// LibTorch has this for cuBLAS alone.
Tensor& AddProductInFloat32(const Tensor& start, const Tensor& a, const Tensor& b,
                            at::ScalarType dtype, const at::Scalar& beta, const at::Scalar& alpha,
                            Tensor& out) {
  TORCH_CHECK(!quirks.old && dtype == at::kFloat && out.scalar_type() == dtype &&
              a.scalar_type() == at::kBFloat16 && b.scalar_type() == at::kBFloat16);
  return at::addmm_out(out, start, a.to(dtype), b.to(dtype), beta, alpha);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, CPU, library) { library.impl("addmm.dtype_out", AddProductInFloat32); }

}  // namespace ablate::emulation
