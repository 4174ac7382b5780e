#pragma once

#include <cuda_bf16.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <string>

#include "common/base/error.h"
#include "worker/engine/ops/cuda/launches.h"

// All in the kernels that is not C++: CUDA's headers, the launch and the PTX instructions. The
// tests put tests/emulation/include/ in this file's place, and so run the kernels on a CPU.
namespace ablate::cuda {

template <typename Pass>
void Launch(void (*kernel)(Pass), dim3 blocks, int threads, const Pass& pass) {
  kernel<<<blocks, threads, 0, Stream()>>>(pass);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    throw Error(std::string("CUDA error: ") + cudaGetErrorString(error));
  }
}

// The three below need compute capability 8.0.
#if __CUDA_ARCH__ >= 800
#define ABLATE_PTX(...) asm volatile(__VA_ARGS__)
#else
#define ABLATE_PTX(...) __trap()
#endif

// A warp loads four 8 × 8 matrices of bf16 from shared memory. Each lane names one row.
inline __device__ void LoadMatrices(const void* row, uint32_t* out) {
  ABLATE_PTX("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(out[0]),
             "=r"(out[1]), "=r"(out[2]),
             "=r"(out[3]) : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(row))));
}

inline __device__ void LoadTransposedMatrices(const void* row, uint32_t* out) {
  ABLATE_PTX(
      "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(out[0]),
      "=r"(out[1]), "=r"(out[2]),
      "=r"(out[3]) : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(row))));
}

// A warp adds a [16, 16] times b [16, 8], both bf16, to c.
inline __device__ void MultiplyMatrices(const uint32_t* a, const uint32_t* b, float* c) {
  ABLATE_PTX(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(c[0]),
      "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]),
      "r"(b[1]));
}

#undef ABLATE_PTX

}  // namespace ablate::cuda
