// The portable form of attention in a window: LibTorch's attention on a batch of blocks of queries,
// each with a view of the keys that it can reach.

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <cmath>
#include <limits>

#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/kernels.h"
#include "worker/engine/ops/rounding.h"

namespace ablate {

Tensor Kernels::WindowAttention(const Tensor& q, const Tensor& k, const Tensor& v,
                                int64_t window) const {
  // The first positions see all that is before them.
  const auto start = [&](const Tensor& x) { return x.slice(1, 0, window); };
  Tensor first = Attention(start(q), start(k), start(v), Weighting::kExponential);
  const int64_t rest = q.size(1) - window;
  if (rest <= 0) return first;

  // Smaller blocks would mask fewer scores, but each has a gradient of its own for all its keys.
  const int64_t block = RoundUp((window + 3) / 4, 16);
  const int64_t reach = window + block;
  const int64_t padding = RoundUp(rest, block) - rest;
  const int64_t heads = q.size(2);
  const int64_t channels = q.size(3);
  // To [blocks, B * H, positions, dh], with dh padded as the fused kernels want it.
  const auto blocks = [&](const Tensor& x, int64_t positions) {
    const Tensor padded = at::constant_pad_nd(RepeatHeads(x, heads).transpose(0, 1),
                                              {0, -channels & 7, 0, 0, 0, 0, 0, padding});
    return padded.contiguous().flatten(1, 2).unfold(0, positions, block).mT();
  };
  const Tensor hidden = q.new_full({block, reach}, -std::numeric_limits<float>::infinity());
  const Tensor out = at::scaled_dot_product_attention(
      blocks(q.slice(1, window), block), blocks(k, reach), blocks(v, reach),
      hidden.tril() + hidden.triu(window + 1), 0, /*is_causal=*/false,
      1 / std::sqrt(static_cast<double>(channels)));
  const Tensor later = out.unflatten(1, {-1, heads}).permute({1, 0, 3, 2, 4}).flatten(1, 2);
  return at::cat({first, later.narrow(1, 0, rest).narrow(3, 0, channels)}, 1);
}

}  // namespace ablate
