#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include "worker/engine/ops/cuda/hardware.cuh"
#include "worker/engine/ops/cuda/launches.h"

// What the CUDA kernels share.
namespace ablate::cuda {

using Bf16 = __nv_bfloat16;

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

inline __device__ int Thread() { return static_cast<int>(threadIdx.x); }
inline __device__ int Threads() { return static_cast<int>(blockDim.x); }
inline __device__ int Lane() { return Thread() % kWarp; }
inline __device__ int Warp() { return Thread() / kWarp; }
inline __device__ int64_t Block() { return blockIdx.x; }

inline unsigned Blocks(int64_t items, int64_t per_block) {
  return static_cast<unsigned>((items + per_block - 1) / per_block);
}

// The threads of a block in which each warp gets about `per_warp` of the items.
inline int ThreadsFor(int64_t items, int64_t per_warp, int most) {
  return static_cast<int>(std::clamp<int64_t>(Blocks(items, per_warp), 1, most / kWarp)) * kWarp;
}

// N adjacent numbers, which move to and from memory in one access and are computed on as floats.
template <int N>
struct Floats {
  template <typename T>
  struct alignas(sizeof(T) * N) Stored {
    T at[N];
  };

  template <typename T>
  static __device__ Floats Load(const T* from) {
    const Stored<T> stored = *reinterpret_cast<const Stored<T>*>(from);
    Floats loaded;
    for (int i = 0; i < N; ++i) loaded[i] = static_cast<float>(stored.at[i]);
    return loaded;
  }

  template <typename T>
  __device__ void Store(T* to) const {
    Stored<T> stored;
    for (int i = 0; i < N; ++i) stored.at[i] = static_cast<T>(at[i]);
    *reinterpret_cast<Stored<T>*>(to) = stored;
  }

  __device__ float& operator[](int i) { return at[i]; }
  __device__ float operator[](int i) const { return at[i]; }

  float at[N];
};

// Whether accesses of N numbers of type T are aligned at these addresses and these offsets from
// them.
template <typename T, int N>
bool Aligned(std::initializer_list<const void*> addresses, std::initializer_list<int64_t> offsets) {
  bool aligned = true;
  for (const void* address : addresses)
    aligned &= reinterpret_cast<uintptr_t>(address) % (N * sizeof(T)) == 0;
  for (const int64_t offset : offsets) aligned &= offset % N == 0;
  return aligned;
}

// The same for pieces of `width` channels of these heads.
template <typename T, int N>
bool Aligned(const HeadArray& heads, int64_t width) {
  return Aligned<T, N>({heads.data},
                       {heads.batch_stride, heads.position_stride, heads.head_stride, width});
}

// Calls `launch` with the constant N if `wide`, and else with 1.
template <int N, typename Call>
void WithWidth(bool wide, const Call& launch) {
  wide ? launch(std::integral_constant<int, N>()) : launch(std::integral_constant<int, 1>());
}

// The total over each kLanes adjacent lanes. The whole warp must call it.
template <int kLanes = kWarp>
__device__ float LaneSum(float value) {
  for (int step = kLanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

inline __device__ float Sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

template <typename T>
__device__ T* RowOf(const HeadArray& array, int64_t batch, int64_t position, int64_t head) {
  return static_cast<T*>(array.data) + batch * array.batch_stride +
         position * array.position_stride + head * array.head_stride;
}

// A sum of exponentials that stays in range: sum × exp(peak).
struct ScaledSum {
  float peak = -3e38F;
  float sum = 0;

  // Moves to a peak of at least `other`, and returns the factor by which that shrank the sum.
  __device__ float Raise(float other) {
    const float raised = fmaxf(peak, other);
    const float fading = __expf(peak - raised);
    peak = raised;
    sum *= fading;
    return fading;
  }

  __device__ void Add(const ScaledSum& other) {
    Raise(other.peak);
    sum += other.sum * __expf(other.peak - peak);
  }
};

}  // namespace ablate::cuda
