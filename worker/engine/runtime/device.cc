#include "worker/engine/runtime/device.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#ifdef ABLATE_CUDA
#include <c10/cuda/CUDAFunctions.h>
#endif

#include <fnmatch.h>
#include <unistd.h>

#include <cstdlib>
#include <format>
#include <fstream>

#include "common/base/error.h"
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

const Gpu* opened_gpu = nullptr;

std::unique_ptr<Gpu>& RegisteredGpu() {
  static std::unique_ptr<Gpu> gpu;
  return gpu;
}

GpuCensus CensusOfBuild() {
  if (RegisteredGpu()) return RegisteredGpu()->Census();
  return {.problem = "this build of the engine has no CUDA; build it with ABLATE_BUILD=cuda"};
}

}  // namespace

void PrepareProcess(int threads) {
  InstallReusingAllocator();
  at::set_num_threads(threads);
}

bool RegisterGpu(std::unique_ptr<Gpu> gpu) {
  RegisteredGpu() = std::move(gpu);
  return true;
}

const Gpu* OpenedGpu() { return opened_gpu; }

GpuCensus FindGpus() {
  GpuCensus census = CensusOfBuild();
  if (!ShowsNvidiaGpu("/", std::getenv("CUDA_VISIBLE_DEVICES"))) census.problem.clear();
  return census;
}

bool ShowsNvidiaGpu(const std::filesystem::path& root, const char* visible_devices) {
  const auto matches = [](const char* pattern, const char* text) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
  };
  if (visible_devices != nullptr && !matches("@([0-9]|GPU-|MIG-)*", visible_devices)) return false;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(root / "dev", absent)) {
    // A job's control group denies access to the GPUs of other jobs.
    if (matches("nvidia+([0-9])", entry.path().filename().c_str()) &&
        access(entry.path().c_str(), R_OK | W_OK) == 0) {
      return true;
    }
  }
  // Under WSL2, /dev/dxg stands for a GPU of any make.
  return exists(root / "dev/dxg", absent) && exists(root / "usr/lib/wsl/lib/libcuda.so.1", absent);
}

at::Device OpenDevice(std::string_view name) {
  if (name == "cpu") return at::kCPU;
  if (name != "cuda" && name != "auto") {
    throw BadInput(std::format("unknown device '{}'; use auto, cpu or cuda", name));
  }
  const GpuCensus census = FindGpus();
  if (!census.problem.empty()) {
    throw BadInput(
        std::format("this host has a GPU that ablate cannot use: {}\nTo use the CPU, set "
                    "CUDA_VISIBLE_DEVICES=.",
                    census.problem));
  }
  if (census.count == 0) {
    if (name == "auto") return at::kCPU;
    throw BadInput("no GPU is usable: " + CensusOfBuild().problem);
  }
  opened_gpu = RegisteredGpu().get();
  return opened_gpu->Open();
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
