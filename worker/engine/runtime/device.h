#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <optional>
#include <string_view>

#include "worker/engine/runtime/gpu.h"

namespace ablate {

// Sets the thread count, and has freed tensor memory kept for reuse.
// Call it once, before the first tensor.
void PrepareProcess(int threads);

// The usable GPUs. It has a problem only where the machine shows a GPU, and none is usable.
GpuCensus FindGpus();

// Whether the file system at `root` has an NVIDIA GPU that this value of CUDA_VISIBLE_DEVICES,
// which may be null, does not hide.
bool ShowsNvidiaGpu(const std::filesystem::path& root, const char* visible_devices);

// "cpu", "cuda" or "auto". Throws BadInput if there is no such device, and for "auto" if there
// is a GPU that cannot be used.
at::Device OpenDevice(std::string_view name);

// "float32" or "bf16".
at::ScalarType PrecisionNamed(std::string_view name);

// The most that this process has held so far: resident memory on a CPU, and on a GPU what LibTorch
// has reserved there. Empty if the system does not say.
std::optional<int64_t> PeakMemoryBytes(at::Device device);

// Int64 memory on the host that can be copied to `device` without waiting.
at::Tensor HostIds(at::IntArrayRef sizes, at::Device device);

// While it lives, LibTorch logs a warning if the host waits for a GPU.
class ExpectNoSynchronization {
 public:
  ExpectNoSynchronization();
  ExpectNoSynchronization(const ExpectNoSynchronization&) = delete;
  ExpectNoSynchronization& operator=(const ExpectNoSynchronization&) = delete;
  ~ExpectNoSynchronization();
};

}  // namespace ablate
