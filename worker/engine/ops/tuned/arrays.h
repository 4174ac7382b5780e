#pragma once

#include <ATen/core/Tensor.h>

#include "worker/engine/ops/tuned/primitives.h"

// Tensors as the primitives take them. An undefined tensor is a null pointer.
namespace ablate {

inline void* DataOf(const at::Tensor& x) { return x.defined() ? x.data_ptr() : nullptr; }
inline float* FloatsOf(const at::Tensor& x) { return x.defined() ? x.data_ptr<float>() : nullptr; }
inline at::Tensor Dense(const at::Tensor& x) { return x.defined() ? x.contiguous() : x; }

// Slices of a fused projection are read in place.
inline at::Tensor WithAdjacentChannels(const at::Tensor& x) {
  return x.stride(3) == 1 ? x : x.contiguous();
}

inline HeadArray HeadsOf(const at::Tensor& x) {
  return {x.data_ptr(), x.stride(0), x.stride(1), x.stride(2)};
}

inline HeadShape ShapeOf(const at::Tensor& x) {
  return {x.size(0), x.size(1), x.size(2), x.size(3)};
}

}  // namespace ablate
