#include <ATen/Context.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <format>

#include "worker/engine/ops/cuda/cuda_kernels.h"
#include "worker/engine/ops/cuda/launches.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate {
namespace {

constexpr int kCudaMajor = CUDART_VERSION / 1000;
// Ten times the compute capability from which on LibTorch has code.
constexpr int kLeastCapability = kCudaMajor >= 13 ? 75 : 50;
constexpr std::string_view kChooseAgain = "run scripts/ablate or scripts/install on this machine";

cudaDeviceProp PropertiesOf(int index) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
  return properties;
}

std::string DriversCuda() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return std::format("{}.{}", version / 1000, version % 1000 / 10);
}

class CudaGpu : public Gpu {
 public:
  GpuCensus Census() const override {
    GpuCensus census;
    const cudaError_t error = cudaGetDeviceCount(&census.count);
    cudaGetLastError();
    if (error == cudaErrorInsufficientDriver) {
      return {.problem = std::format(
                  "this build needs a driver for CUDA {}, and {}; update the driver, or {} to get "
                  "the build that suits it",
                  kCudaMajor,
                  DriversCuda() == "0.0" ? "libcuda.so.1 cannot be loaded"
                                         : "the driver is for CUDA " + DriversCuda(),
                  kChooseAgain)};
    }
    if (error != cudaSuccess) {
      return {.problem = std::format("CUDA says \"{}\"; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                                     cudaGetErrorString(error))};
    }
    for (int index = 0; index < census.count; ++index) {
      const cudaDeviceProp gpu = PropertiesOf(index);
      if (10 * gpu.major + gpu.minor < kLeastCapability) {
        return {.problem = std::format(
                    "the {} has compute capability {}.{}, and this build for CUDA {} needs {}.{}; "
                    "leave it out of CUDA_VISIBLE_DEVICES, or {} to get the build that suits it",
                    gpu.name, gpu.major, gpu.minor, kCudaMajor, kLeastCapability / 10,
                    kLeastCapability % 10, kChooseAgain)};
      }
      const auto bytes = static_cast<int64_t>(gpu.totalGlobalMem);
      census.memory_bytes = index == 0 ? bytes : std::min(census.memory_bytes, bytes);
    }
    return census;
  }

  at::Device Open() const override {
    // Without this, attention's backward pass adds in an order that changes from run to run.
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/false);
    at::globalContext().setDeterministicFillUninitializedMemory(false);
    at::globalContext().lazyInitDevice(at::kCUDA);
    // The default stream cannot be captured.
    c10::cuda::setCurrentCUDAStream(c10::cuda::getStreamFromPool(/*isHighPriority=*/false, 0));
    return {at::kCUDA, 0};
  }

  std::string Describe() const override {
    const cudaDeviceProp gpu = PropertiesOf(0);
    return std::format("{} (compute capability {}.{}, a driver for CUDA {})", gpu.name, gpu.major,
                       gpu.minor, DriversCuda());
  }

  std::unique_ptr<Kernels> MakeTunedKernels(at::ScalarType dtype) const override {
    return cuda::MakeCudaKernels({at::kCUDA, 0}, dtype, /*bf16_cores=*/PropertiesOf(0).major >= 8);
  }

  std::function<void()> Capture(const std::function<void()>& work) const override {
    C10_CUDA_CHECK(cudaDeviceSynchronize());
    // Left behind if `work` throws, since a graph cannot be destroyed in the middle of its capture.
    auto* const unfinished = new at::cuda::CUDAGraph;
    unfinished->capture_begin();
    work();
    unfinished->capture_end();
    return [graph = std::shared_ptr<at::cuda::CUDAGraph>(unfinished)] { graph->replay(); };
  }

  void ReleaseSpareMemory() const override { c10::cuda::CUDACachingAllocator::emptyCache(); }
  void ForgetPeakMemory() const override { c10::cuda::CUDACachingAllocator::resetPeakStats(0); }
};

const bool kRegistered = RegisterGpu(std::make_unique<CudaGpu>());

}  // namespace

CUstream_st* cuda::Stream() { return c10::cuda::getCurrentCUDAStream(); }

}  // namespace ablate
