#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>

#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/kernels.h"

// The operations by their formulas and by whole L × L maps, and a comparison of values and
// gradients.
namespace ablate::test {

// [B, L, KV, d] to [B, H, L, d].
inline Tensor ByHead(const Tensor& x, int64_t heads) {
  return x.repeat_interleave(heads / x.size(2), 2).transpose(1, 2);
}

// From scores [B, H, L or 1, L].
inline Tensor DenseMix(const Tensor& scores, const Tensor& v, Weighting weighting) {
  const Tensor future = v.new_ones({v.size(1), v.size(1)}, at::kBool).triu(1);
  const Tensor all = scores.expand({-1, -1, v.size(1), -1});
  const Tensor weights =
      weighting == Weighting::kTaylor
          ? (1 + all + all * all / 2).masked_fill(future, 0)
          : all.masked_fill(future, -std::numeric_limits<double>::infinity()).softmax(3);
  return (weights / weights.sum(3, true)).matmul(ByHead(v, scores.size(1))).transpose(1, 2);
}

// Of q, k and v.
inline Tensor DenseAttention(const Tensors& in, Weighting weighting) {
  const Tensor products = in[0].transpose(1, 2).matmul(ByHead(in[1], in[0].size(2)).mT());
  return DenseMix(products / std::sqrt(in[0].size(3)), in[2], weighting);
}

// Of the scores and v.
inline Tensor DenseRunningSoftmax(const Tensors& in) {
  return DenseMix(in[0].mT().unsqueeze(2), in[1], Weighting::kExponential);
}

inline Tensor DenseNorm(const Tensor& x, const Tensor& gain) {
  return x * gain / (x.square().mean(-1, true) + 1e-6).sqrt();
}

// Of x, gate_up and down.
inline Tensor DenseFeedForward(const Tensors& in) {
  const auto halves = in[0].matmul(in[1].t()).chunk(2, 2);
  return (halves[0] * halves[0].sigmoid() * halves[1]).matmul(in[2].t());
}

inline Tensor DenseRotation(const Tensor& x, const RotaryTable& table) {
  const auto halves = x.chunk(2, 3);
  const Tensor cos = table.cos.unsqueeze(1);
  const Tensor sin = table.sin.unsqueeze(1);
  return at::cat({halves[0] * cos - halves[1] * sin, halves[1] * cos + halves[0] * sin}, 3);
}

using Operation = std::function<Tensor(const Tensors&)>;

// `dense` gets the same inputs in float64. `tolerance` is relative to a tensor's largest entry, or
// to 1 if that is smaller.
inline void ExpectLikeDense(const Operation& operation, const Operation& dense,
                            const Tensors& inputs, double tolerance) {
  Tensor d_out;
  const auto results_of = [&](const Operation& function, bool precise) {
    Tensors leaves;
    for (const Tensor& input : inputs)
      leaves.push_back((precise ? input.to(at::kDouble) : input.clone()).requires_grad_());
    Tensors results = {function(leaves)};
    if (!d_out.defined()) d_out = at::randn(results[0].sizes()).to(results[0].scalar_type());
    results[0].backward(d_out.to(results[0].scalar_type()));
    for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
    return results;
  };
  const Tensors got = results_of(operation, false);
  const Tensors expected = results_of(dense, true);
  for (size_t i = 0; i < got.size(); ++i) {
    const Tensor error = (got[i] - expected[i]).abs().max() / expected[i].abs().max().clamp_min(1);
    EXPECT_LT(error.item<double>(), tolerance)
        << (i == 0 ? "the result" : "the gradient of input " + std::to_string(i)) << ", for "
        << c10::str(inputs[0].sizes());
  }
}

}  // namespace ablate::test
