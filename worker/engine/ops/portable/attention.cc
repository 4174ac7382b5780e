// The portable form of attention: LibTorch's fused kernel where that applies, and otherwise tiles
// of rows that the backward pass computes again.

#include <ATen/SDPBackend.h>
#include <ATen/ops/_fused_sdp_choice.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/full.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {
namespace {

double ScaleOf(const Tensor& q) { return 1 / std::sqrt(static_cast<double>(q.size(3))); }

// LibTorch's fused attention in `dtype`. Undefined where it has none, and would quietly build the
// whole map. Padding and repeated heads suit it to more of its kernels.
Tensor FusedSoftmaxAttention(const Tensor& q, const Tensor& k, const Tensor& v,
                             at::ScalarType dtype) {
  const int64_t padding = -q.size(3) & 7;
  const bool grouped = k.size(2) != q.size(2) && q.is_cuda() && dtype == at::kBFloat16;
  Tensors in;
  for (const Tensor& x : {q, k, v}) {
    const Tensor heads = grouped ? x : RepeatHeads(x.to(dtype), q.size(2));
    in.push_back((padding > 0 ? at::constant_pad_nd(heads, {0, padding}) : heads).transpose(1, 2));
  }
  const auto backend = static_cast<at::SDPBackend>(
      at::_fused_sdp_choice(in[0], in[1], in[2], {}, 0, /*is_causal=*/true, ScaleOf(q), grouped));
  if (backend == at::SDPBackend::math) return {};
  const Tensor out = at::scaled_dot_product_attention(in[0], in[1], in[2], {}, 0,
                                                      /*is_causal=*/true, ScaleOf(q), grouped)
                         .transpose(1, 2);
  return (padding > 0 ? out.narrow(3, 0, q.size(3)) : out).to(q.scalar_type());
}

// Holds [B * H, L, d] tensors, with the scale already in q.
class TiledAttention {
 public:
  TiledAttention(const Tensor& q, const Tensor& k, const Tensor& v, Weighting weighting)
      : weighting_(weighting), q_(q), k_(k), v_(v) {
    // A CPU wants tiles that fit its cache. A GPU wants few launches, but still enough tiles to
    // skip much of what the mask hides.
    const int64_t numbers = int64_t{1} << (q.is_cuda() ? 26 : 20);
    tile_rows_ = std::max<int64_t>(numbers / (q.size(0) * q.size(1)) / 32, 1) * 32;
    if (q.is_cuda()) tile_rows_ = std::min<int64_t>(tile_rows_, 512);
  }

  Tensor Forward() const {
    Tensor out = at::empty_like(v_);
    for (int64_t begin = 0, end = 0; begin < q_.size(1); begin = end) {
      end = std::min(begin + tile_rows_, q_.size(1));
      out.slice(1, begin, end).copy_(Weigh(begin, end).weights.bmm(v_.slice(1, 0, end)));
    }
    return out;
  }

  // The gradients of q, k and v.
  Tensors Backward(const Tensor& out, const Tensor& d_out) const {
    const Tensor d_q = at::empty_like(q_);
    const Tensor d_k = at::zeros_like(k_, at::kFloat);
    const Tensor d_v = at::zeros_like(v_, at::kFloat);
    const Tensor row_means = (d_out.to(at::kFloat) * out).sum(2, /*keepdim=*/true);
    for (int64_t begin = 0, end = 0; begin < q_.size(1); begin = end) {
      end = std::min(begin + tile_rows_, q_.size(1));
      const Tile tile = Weigh(begin, end);
      const Tensor d_rows = d_out.slice(1, begin, end);
      const Tensor d_scores = d_rows.bmm(v_.slice(1, 0, end).mT())
                                  .sub_(row_means.slice(1, begin, end))
                                  .mul_(Slopes(tile, begin));
      d_q.slice(1, begin, end).copy_(d_scores.bmm(k_.slice(1, 0, end)));
      d_k.slice(1, 0, end).add_(d_scores.mT().bmm(q_.slice(1, begin, end)));
      d_v.slice(1, 0, end).add_(tile.weights.mT().bmm(d_rows));
    }
    return {d_q, d_k.to(k_.scalar_type()), d_v.to(v_.scalar_type())};
  }

 private:
  struct Tile {
    Tensor weights;  // Each row sums to 1.
    Tensor shifted;  // For kTaylor: s + 1.
    Tensor sums;     // For kTaylor: each row's sum of 2 + 2s + s².
  };

  // For the queries from `begin` to `end` and the keys up to `end`.
  Tile Weigh(int64_t begin, int64_t end) const {
    const Tensor scores = q_.slice(1, begin, end).bmm(k_.slice(1, 0, end).mT());
    if (weighting_ == Weighting::kExponential) {
      const Tensor future =
          at::full({end - begin, end - begin}, true, q_.options().dtype(at::kBool)).triu_(1);
      scores.slice(2, begin, end).masked_fill_(future, -std::numeric_limits<float>::infinity());
      return {.weights = scores.softmax(2)};
    }
    // As (s + 1)² + 1 the weights stay positive under any rounding.
    const Tensor shifted = scores.add_(1);
    const Tensor weights = shifted.square().add_(1).tril_(begin);
    const Tensor sums = weights.sum(2, /*keepdim=*/true, at::kFloat);
    return {weights.div_(sums), shifted, sums};
  }

  // The derivative of each unnormalised weight by its score, over its row's sum.
  Tensor Slopes(const Tile& tile, int64_t begin) const {
    if (weighting_ == Weighting::kExponential) return tile.weights;
    return tile.shifted.div_(tile.sums / 2).tril_(begin);
  }

  Weighting weighting_;
  Tensor q_;
  Tensor k_;
  Tensor v_;
  int64_t tile_rows_;
};

}  // namespace

Tensor Kernels::Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                          Weighting weighting) const {
  if (weighting == Weighting::kExponential && v.size(3) == q.size(3)) {
    // GPUs below compute capability 8.0 have one for float32 alone.
    for (const at::ScalarType dtype : {q.scalar_type(), at::kFloat}) {
      if (Tensor out = FusedSoftmaxAttention(q, k, v, dtype); out.defined()) return out;
    }
  }
  const int64_t heads = q.size(2);
  const auto by_head = [&](const Tensor& x) {
    return RepeatHeads(x, heads).transpose(1, 2).flatten(0, 1).contiguous();
  };
  const Tensors inputs = {by_head(q * ScaleOf(q)), by_head(k), by_head(v)};
  const TiledAttention tiled(inputs[0].detach(), inputs[1].detach(), inputs[2].detach(), weighting);
  const Tensor out = tiled.Forward();
  const auto backward = [=](const Tensors& d) { return tiled.Backward(out, d[0]); };
  return WithGradient(inputs, {out}, backward)[0].unflatten(0, {-1, heads}).transpose(1, 2);
}

}  // namespace ablate
