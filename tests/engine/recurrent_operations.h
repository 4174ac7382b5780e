#pragma once

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <format>
#include <limits>
#include <random>

#include "tests/engine/dense_operations.h"

// The recurrence, the short convolution, the gate and the window against their formulas, for any
// kernels.
namespace ablate::test {

// Of q, k, v, the log decay and perhaps the strength.
inline RecurrenceInput RecurrenceOf(const Tensors& in, bool delta_rule) {
  return {in[0], in[1], in[2], in[3], in.size() > 4 ? in[4] : Tensor(), delta_rule};
}

inline Tensor DenseRecurrence(const RecurrenceInput& in) {
  const Tensors q = in.q.unsqueeze(4).unbind(1);
  const Tensors k = in.k.unsqueeze(4).unbind(1);
  const Tensors v = in.v.unsqueeze(3).unbind(1);
  const Tensors decay = in.log_decay.exp().unsqueeze(4).unbind(1);
  Tensor state = in.v.new_zeros({});
  Tensors out;
  for (size_t t = 0; t < v.size(); ++t) {
    state = decay[t] * state;
    Tensor written = in.delta_rule ? v[t] - (k[t] * state).sum(2, true) : v[t];
    if (in.strength.defined())
      written = written * in.strength.select(1, std::ssize(out)).unsqueeze(2).unsqueeze(3);
    state = state + k[t] * written;
    out.push_back((q[t] * state).sum(2));
  }
  return at::stack(out, 1);
}

// Every form of it, around the borders of its vectors, anchors and chunks.
inline void ExpectRecurrenceLikeDense(const Kernels& kernels, double tolerance) {
  std::mt19937_64 random(4);
  const auto size = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  constexpr std::array<int64_t, 7> kLengths = {1, 2, 31, 33, 64, 65, 135};
  for (int trial = 0; trial < 24; ++trial) {
    const int64_t length = kLengths[trial % kLengths.size()];
    const bool delta_rule = trial & 1;
    const int64_t batch = size(2);
    const int64_t heads = size(3);
    const int64_t keys = size(trial % 5 == 0 ? 120 : 36);
    const int64_t values = size(trial % 5 == 1 ? 120 : 36);
    SCOPED_TRACE(std::format("trial {}, with values of {}", trial, values));
    const auto unit = [&] {
      const Tensor x = at::randn({batch, length, trial & 4 ? 1 : heads, keys});
      return (x / x.square().sum(3, true).sqrt()).to(kernels.dtype());
    };
    // Next to none, the usual, and all sizes up to 1e13 side by side.
    const Tensor noise = at::randn({batch, length, heads, trial & 2 ? keys : 1});
    const Tensor log_decay = -std::array{noise - 12, noise - 2, 8 * noise - 4}[trial / 8].exp();
    Tensors inputs = {unit(), unit(),
                      (at::randn({batch, length, heads, values}) + 1).to(kernels.dtype()),
                      log_decay};
    if (delta_rule || trial & 4) inputs.push_back(at::rand({batch, length, heads}));
    ExpectLikeDense(
        [&](const Tensors& in) { return kernels.Recurrence(RecurrenceOf(in, delta_rule), {}); },
        [&](const Tensors& in) { return DenseRecurrence(RecurrenceOf(in, delta_rule)); }, inputs,
        tolerance);
  }
}

inline void ExpectConvolutionAndGateLikeDense(const Kernels& kernels, double tolerance) {
  for (const int64_t length : {1, 3, 22, 64, 67}) {
    const int64_t width = 1 + length / 2;
    const auto rows = [&](int64_t count) {
      return (at::randn({3, length, count}) * (length == 22 ? 100 : 1)).to(kernels.dtype());
    };
    // As a part of a wider projection.
    const auto part = [&](const Tensor& x) { return x.narrow(2, 1, width); };
    const auto bias = [](const Tensors& in) { return in.size() > 2 ? in[2] : Tensor(); };
    Tensors inputs = {rows(width + 2), at::randn({width, 1, 4})};
    if (length % 2 == 1) inputs.push_back(at::randn({width}));
    ExpectLikeDense(
        [&](const Tensors& in) { return kernels.ShortConvolution(part(in[0]), in[1], bias(in)); },
        [&](const Tensors& in) {
          const Tensor last_four = at::constant_pad_nd(part(in[0]), {0, 0, 3, 0}).unfold(1, 4, 1);
          Tensor sums = (last_four * in[1].squeeze(1)).sum(3);
          if (bias(in).defined()) sums = sums + in[2];
          return sums * sums.sigmoid();
        },
        inputs, tolerance);
    for (const Gating gating : {Gating::kSigmoid, Gating::kSilu}) {
      ExpectLikeDense([&](const Tensors& in) { return kernels.Gate(in[0], part(in[1]), gating); },
                      [&](const Tensors& in) {
                        const Tensor gated = in[0] * part(in[1]).sigmoid();
                        return gating == Gating::kSilu ? gated * part(in[1]) : gated;
                      },
                      {rows(width), rows(width + 2)}, tolerance);
    }
  }
}

// Around the borders of the CPU's tiles of 48 queries and 192 keys, and of the portable blocks.
inline void ExpectWindowLikeDense(const Kernels& kernels, double tolerance) {
  constexpr auto kCases = std::to_array<std::array<int64_t, 2>>(
      {{1, 1}, {5, 9}, {18, 17}, {50, 1}, {200, 2}, {241, 33}, {243, 64}, {401, 200}});
  for (const auto& lengths : kCases) {
    const int64_t length = lengths[0];
    const int64_t window = lengths[1];
    SCOPED_TRACE(window);
    const auto heads = [&](int64_t count) {
      return at::randn({length < 100 ? 2 : 1, length, count, 3 + window % 14}).to(kernels.dtype());
    };
    ExpectLikeDense(
        [&](const Tensors& in) { return kernels.WindowAttention(in[0], in[1], in[2], window); },
        [&](const Tensors& in) {
          const Tensor scores = in[0].transpose(1, 2).matmul(ByHead(in[1], 2).mT());
          const Tensor too_far = scores.new_ones({length, length}, at::kBool).tril(-window);
          return DenseMix((scores / std::sqrt(in[0].size(3)))
                              .masked_fill(too_far, -std::numeric_limits<double>::infinity()),
                          in[2], Weighting::kExponential);
        },
        {heads(2), heads(1 + window % 2), heads(1 + window % 2)}, tolerance);
  }
}

}  // namespace ablate::test
