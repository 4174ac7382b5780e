#include "worker/engine/ops/maps.h"

#include <cmath>
#include <limits>

namespace ablate {
namespace {

// x [B, H, N, k] times y [B, KV, k, m]. The heads of a group become rows of one product, so that y,
// which is a cache, is not copied.
Tensor GroupedProduct(const Tensor& x, const Tensor& y) {
  const Tensor rows = x.reshape({x.size(0), y.size(1), -1, x.size(3)});
  return rows.matmul(y.to(at::kFloat)).reshape({-1, x.size(1), x.size(2), y.size(3)});
}

}  // namespace

Tensor Scores(const Tensor& q, const Tensor& k) {
  const Tensor scaled = q.to(at::kFloat) / std::sqrt(static_cast<double>(q.size(3)));
  return GroupedProduct(scaled.transpose(1, 2), k.permute({0, 2, 3, 1}));
}

Tensor CausalWeights(const Tensor& scores, Weighting weighting, int64_t window) {
  const int64_t queries = scores.size(-2);
  const int64_t earlier = scores.size(-1) - queries;
  const bool has_window = window < scores.size(-1);
  if (weighting == Weighting::kTaylor) {
    const Tensor weights = (scores + 1).square_().add_(1).tril_(earlier);
    if (has_window) weights.triu_(earlier - window + 1);
    return weights.div_(weights.sum(-1, /*keepdim=*/true));
  }
  if (queries == 1 && !has_window) return scores.softmax(-1);
  const Tensor masked = scores.clone(at::MemoryFormat::Contiguous);
  const Tensor future = scores.new_ones({queries, queries}, at::kBool).triu_(1);
  masked.slice(-1, earlier).masked_fill_(future, -std::numeric_limits<float>::infinity());
  if (has_window) {
    const Tensor too_far = scores.new_ones({queries, scores.size(-1)}, at::kBool);
    masked.masked_fill_(too_far.tril_(earlier - window), -std::numeric_limits<float>::infinity());
  }
  return masked.softmax(-1);
}

Tensor WeightedSums(const Tensor& weights, const Tensor& v) {
  return GroupedProduct(weights, v.transpose(1, 2)).transpose(1, 2);
}

}  // namespace ablate
