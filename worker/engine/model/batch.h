#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace ablate {

// Sequences, and the tokens that the model is to give at some or all of their positions. All are
// int64, on the model's device.
struct Batch {
  at::Tensor ids;      // [B, L].
  at::Tensor targets;  // [B, T].
  // [B, T]: where each target is due, counted over all of `ids`. Undefined if T is L.
  at::Tensor places;

  // Each token of windows [B, L + 1] is the target of the position before it.
  static Batch OfWindows(const at::Tensor& windows) {
    const int64_t length = windows.size(1) - 1;
    return {windows.narrow(1, 0, length), windows.narrow(1, 1, length)};
  }
};

}  // namespace ablate
