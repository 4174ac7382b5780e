#pragma once

#include "worker/engine/ops/kernels.h"

// Attention by an explicit map, for a few queries at a time. The results are float32.
namespace ablate {

// q [B, N, H, dh] times k [B, L, KV, dh], over √dh: [B, H, N, L].
Tensor Scores(const Tensor& q, const Tensor& k);

// Weights that sum to 1 in each row, from the scores [..., N, L] of the last N of L positions.
Tensor CausalWeights(const Tensor& scores, Weighting weighting, int64_t window);

// weights [B or 1, H, N, L] times v [B, L, KV, dv]: [B, N, H, dv].
Tensor WeightedSums(const Tensor& weights, const Tensor& v);

}  // namespace ablate
