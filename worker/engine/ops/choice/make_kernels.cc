#include "worker/engine/ops/choice/make_kernels.h"

#include <format>

#include "common/base/error.h"
#include "worker/engine/runtime/gpu.h"
#ifdef ABLATE_CPU_KERNELS
#include "worker/engine/ops/cpu/cpu_kernels.h"
#endif

namespace ablate {

std::unique_ptr<Kernels> MakeKernels(KernelChoice choice, at::Device device, at::ScalarType dtype) {
  if (const Gpu* gpu = OpenedGpu()) {
    if (choice == KernelChoice::kTuned) return gpu->MakeTunedKernels(dtype);
  } else if (choice != KernelChoice::kPortable) {
#ifdef ABLATE_CPU_KERNELS
    if (device.is_cpu() && dtype == at::kFloat) return cpu::MakeCpuKernels();
#endif
  }
  if (choice == KernelChoice::kTuned) {
    throw BadInput(
        std::format("this build has no tuned kernels for {} on {}; use the portable ones",
                    dtype == at::kFloat ? "float32" : "bf16", device.str()));
  }
  return std::make_unique<Kernels>(device, dtype);
}

}  // namespace ablate
