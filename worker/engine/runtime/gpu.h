#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <functional>
#include <memory>
#include <string>

namespace ablate {

class Kernels;

struct GpuCensus {
  int count = 0;
  int64_t memory_bytes = 0;  // The least that one of them has.
  std::string problem;       // If `count` is 0: why, and what to do.
};

// What the engine needs of CUDA beside LibTorch's operations. The tests link an emulation in its
// place, whose tensors are on the CPU.
class Gpu {
 public:
  virtual ~Gpu() = default;

  // Of the visible GPUs. It occupies none of them.
  virtual GpuCensus Census() const = 0;

  // Makes the first visible GPU this thread's. The calls below come after it.
  virtual at::Device Open() const = 0;

  // Its model and its driver.
  virtual std::string Describe() const = 0;

  virtual std::unique_ptr<Kernels> MakeTunedKernels(at::ScalarType dtype) const = 0;

  // Records what `work` launches, which may or may not run, and returns a call that launches the
  // same again on the same memory. After it has thrown, the GPU is fit for nothing more in this
  // process.
  virtual std::function<void()> Capture(const std::function<void()>& work) const = 0;

  // Hands back the memory that LibTorch keeps for later tensors.
  virtual void ReleaseSpareMemory() const = 0;
  virtual void ForgetPeakMemory() const = 0;
};

// A build with CUDA initialises a constant with this.
bool RegisterGpu(std::unique_ptr<Gpu> gpu);

// Null unless OpenDevice has chosen a GPU.
const Gpu* OpenedGpu();

}  // namespace ablate
