#include "worker/engine/runtime/device.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#ifdef ABLATE_CUDA
#include <c10/cuda/CUDAFunctions.h>
#endif

#include <format>
#include <fstream>

#include "ablate/error.h"
#include "worker/engine/runtime/reusing_allocator.h"

namespace ablate {
namespace {

void WarnOnSynchronization([[maybe_unused]] bool warn) {
#ifdef ABLATE_CUDA
  using c10::cuda::SyncDebugMode;
  c10::cuda::warning_state().set_sync_debug_mode(warn ? SyncDebugMode::L_WARN
                                                      : SyncDebugMode::L_DISABLED);
#endif
}

}  // namespace

void PrepareProcess(int threads) {
  InstallReusingAllocator();
  at::set_num_threads(threads);
}

int CountGpus() { return static_cast<int>(at::getNumGPUs()); }

at::Device OpenDevice(std::string_view name) {
  if (name == "cpu" || (name == "auto" && CountGpus() == 0)) return at::kCPU;
  if (name != "cuda" && name != "auto") {
    throw BadInput(std::format("unknown device '{}'; use auto, cpu or cuda", name));
  }
  if (CountGpus() == 0) {
    throw BadInput(
        !at::detail::getCUDAHooks().isBuilt()
            ? "this build of the engine has no CUDA; set ABLATE_BUILD=cuda, or use the cpu"
            : "no GPU is visible; check the driver and CUDA_VISIBLE_DEVICES");
  }
  // Without this, attention's backward pass adds in an order that changes from run to run.
  at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
  at::globalContext().setDeterministicFillUninitializedMemory(false);
  return {at::kCUDA, 0};
}

at::ScalarType PrecisionNamed(std::string_view name) {
  if (name == "float32") return at::kFloat;
  if (name == "bf16") return at::kBFloat16;
  throw BadInput(std::format("unknown precision '{}'; use float32 or bf16", name));
}

std::optional<int64_t> PeakMemoryBytes(at::Device device) {
  if (!device.is_cpu()) {
    constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    return at::accelerator::getDeviceStats(device.index()).reserved_bytes[kAllPools].peak;
  }
  // Not getrusage, whose peak may be that of the process that started this one.
  constexpr std::string_view kField = "VmHWM:";
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(kField)) return std::stoll(line.substr(kField.size())) * 1024;
  }
  return std::nullopt;
}

at::Tensor HostIds(at::IntArrayRef sizes, at::Device device) {
  return at::empty(sizes, at::dtype(at::kLong).pinned_memory(device.is_cuda()));
}

ExpectNoSynchronization::ExpectNoSynchronization() { WarnOnSynchronization(true); }
ExpectNoSynchronization::~ExpectNoSynchronization() { WarnOnSynchronization(false); }

}  // namespace ablate
