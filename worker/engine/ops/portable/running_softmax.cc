// The portable form of the running softmax: small matrix products inside chunks, and the same scan
// again over the chunks' totals.

#include <ATen/ops/constant_pad_nd.h>

#include <limits>

#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {
namespace {

constexpr int64_t kChunk = 32;

// Σ_{j<=i} exp(scores_j - peaks_i) values_j for each i, with scores and peaks [..., L] and values
// [..., L, d]. `peaks` is the running maximum of the scores, so that no exponent is above 0.
Tensor Scan(const Tensor& scores, const Tensor& peaks, const Tensor& values) {
  const int64_t length = scores.size(-1);
  if (length <= kChunk) {
    // Masked before exp, since a later score may be far above this position's peak.
    const Tensor future = scores.new_ones({length, length}, at::kBool).triu_(1);
    return (scores.unsqueeze(-2) - peaks.unsqueeze(-1))
        .masked_fill_(future, -std::numeric_limits<float>::infinity())
        .exp_()
        .matmul(values);
  }
  const int64_t padding = -length & (kChunk - 1);
  const auto chunked = [&](const Tensor& x, float fill) {
    return at::constant_pad_nd(x, {0, padding}, fill).unflatten(-1, {-1, kChunk});
  };
  const Tensor chunk_peaks = chunked(peaks, std::numeric_limits<float>::max());
  const Tensor within =
      Scan(chunked(scores, 0), chunk_peaks,
           at::constant_pad_nd(values, {0, 0, 0, padding}).unflatten(-2, {-1, kChunk}));

  // Each chunk but the last hands on all that came up to its end.
  const int64_t handing = chunk_peaks.size(-2) - 1;
  const Tensor end_peaks = chunk_peaks.select(-1, -1).narrow(-1, 0, handing);
  const Tensor totals = Scan(end_peaks, end_peaks, within.select(-2, -1).narrow(-2, 0, handing));
  const Tensor fading = (end_peaks.unsqueeze(-1) - chunk_peaks.narrow(-2, 1, handing)).exp();
  return within
      .addcmul(at::constant_pad_nd(fading, {0, 0, 1, 0}).unsqueeze(-1),
               at::constant_pad_nd(totals, {0, 0, 1, 0}).unsqueeze(-2))
      .flatten(-3, -2)
      .narrow(-2, 0, length);
}

}  // namespace

Tensor Kernels::RunningSoftmax(const Tensor& scores, const Tensor& v) const {
  const Tensor by_head = scores.transpose(1, 2).contiguous();
  const Tensor peaks = std::get<0>(by_head.detach().cummax(2));
  // A channel of ones yields the denominators.
  const Tensor values = RepeatHeads(v, scores.size(2)).transpose(1, 2).to(at::kFloat);
  const auto sums = Scan(by_head, peaks, at::constant_pad_nd(values, {0, 1}, 1))
                        .split_with_sizes({v.size(3), 1}, 3);
  return (sums[0] / sums[1]).transpose(1, 2).to(dtype_);
}

}  // namespace ablate
