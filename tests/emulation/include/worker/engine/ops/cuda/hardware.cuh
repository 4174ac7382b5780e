#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tests/emulation/graph.h"
#include "tests/emulation/instructions.h"
#include "tests/emulation/threads.h"

// Takes the place of the engine's file of this name, with as much of CUDA as its kernels use.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's own names.
#define __global__
#define __device__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static

namespace ablate::cuda {

using std::min;
using dim3 = emulation::Extent;

inline constexpr const dim3& threadIdx = emulation::place.thread;
inline constexpr const dim3& blockDim = emulation::place.threads;
inline constexpr const dim3& blockIdx = emulation::place.block;
inline constexpr const dim3& gridDim = emulation::place.blocks;

class __nv_bfloat16 {
 public:
  __nv_bfloat16() = default;
  // To the nearest, and of two to the even one.
  explicit __nv_bfloat16(float x) {
    const auto bits = std::bit_cast<uint32_t>(x);
    bits_ = std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

struct alignas(4) __nv_bfloat162 {
  __nv_bfloat16 x;
  __nv_bfloat16 y;
};

inline __nv_bfloat162 __floats2bfloat162_rn(float x, float y) {
  return {__nv_bfloat16(x), __nv_bfloat16(y)};
}

// As on a GPU, by a rounded product and a power of 2, which is less exact than expf.
inline float __expf(float x) {
  return std::exp2(x * (emulation::quirks.wrong_exp ? 1.1F : 1.442695F));
}
inline float __fdividef(float x, float y) { return x / y; }
inline float rsqrtf(float x) { return 1 / std::sqrt(x); }

inline void __syncthreads() { emulation::WaitForBlock(); }

inline float __shfl_xor_sync(unsigned /*all_lanes*/, float value, unsigned step) {
  return emulation::ValueOfLane(value, threadIdx.x % emulation::kLanes ^ step);
}

inline float __shfl_sync(unsigned /*all_lanes*/, float value, unsigned lane, unsigned width) {
  return emulation::ValueOfLane(value, threadIdx.x % emulation::kLanes / width * width + lane);
}

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes) {
  emulation::StartCopy(to, from, bytes);
}
inline void __pipeline_commit() {}
inline void __pipeline_wait_prior(int newest_left) {
  if (newest_left != 0) emulation::Fault("only a wait for all copies is emulated");
  emulation::FinishCopies();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

template <typename Pass>
void Launch(void (*kernel)(Pass), dim3 blocks, int threads, const Pass& pass) {
  emulation::Enqueue([=] { emulation::RunGrid(blocks, threads, [&] { kernel(pass); }); });
}

inline void LoadMatrices(const void* row, uint32_t* out) {
  emulation::LoadMatrices(row, out, /*transposed=*/false);
}

inline void LoadTransposedMatrices(const void* row, uint32_t* out) {
  emulation::LoadMatrices(row, out, /*transposed=*/true);
}

using emulation::MultiplyMatrices;

}  // namespace ablate::cuda
