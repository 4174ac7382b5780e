// What stands before and after a recurrence: the short convolution with its SiLU, and the gate.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/engine/ops/cpu/gates.cc"
#include <hwy/foreach_target.h>

#include "worker/engine/ops/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ablate::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec SiluSlope(Vec x, Vec sigmoid) {
  return hn::MulAdd(x * sigmoid, Splat(1) - sigmoid, sigmoid);
}

// Calls `body` with each piece of a row of the convolution, before its SiLU.
template <typename Body>
HWY_INLINE void ForEachSum(const ConvolutionPass pass, int64_t row, const Body& body) {
  const int64_t reach = std::min(pass.taps - 1, row % pass.length);
  ForEachPiece(pass.width, [&](auto at) {
    Vec sum = pass.bias ? at.Load(pass.bias) : Splat(0);
    for (int64_t back = reach; back >= 0; --back) {
      sum = hn::MulAdd(at.Load(pass.weights + (pass.taps - 1 - back) * pass.width),
                       at.Load(pass.x + (row - back) * pass.x_stride), sum);
    }
    body(at, sum);
  });
}

}  // namespace

void ConvolveRows(const ConvolutionPass& pass) {
#pragma omp parallel for
  for (int64_t row = 0; row < pass.rows; ++row) {
    float* out = pass.out + row * pass.width;
    ForEachSum(pass, row, [&](auto at, Vec sum) { at.Store(sum * Sigmoid(sum), out); });
  }
}

void ConvolveRowsBack(const ConvolutionPass& pass) {
  const int64_t width = pass.width;
  const int64_t taps = pass.taps;
#pragma omp parallel for
  for (int64_t first = 0; first < pass.rows; first += kConvolutionGroupRows) {
    // The sums' gradients for the last `taps` rows, going down from above this group's.
    thread_local Scratch scratch;
    float* recent = scratch.Reserve(taps * width);
    float* parts = pass.d_parts + first / kConvolutionGroupRows * (taps + 1) * width;
    std::fill_n(parts, (taps + 1) * width, 0.0F);
    const int64_t end = std::min(first + kConvolutionGroupRows, pass.rows);
    for (int64_t row = std::min(end + taps - 1, pass.rows) - 1; row >= first; --row) {
      float* d_sums = recent + row % taps * width;
      const float* d_out = pass.d_out + row * width;
      ForEachSum(pass, row, [&](auto at, Vec sum) {
        at.Store(at.Load(d_out) * SiluSlope(sum, Sigmoid(sum)), d_sums);
      });
      if (row >= end) continue;
      const float* x = pass.x + row * pass.x_stride;
      float* d_x = pass.d_x + row * width;
      for (int64_t ahead = 0; ahead < std::min(taps, pass.length - row % pass.length); ++ahead) {
        const float* later = recent + (row + ahead) % taps * width;
        const float* weights = pass.weights + (taps - 1 - ahead) * width;
        float* d_weights = parts + (taps - 1 - ahead) * width;
        ForEachPiece(width, [=](auto at) {
          const Vec d_sum = at.Load(later);
          at.Store(hn::MulAdd(d_sum, at.Load(weights), ahead > 0 ? at.Load(d_x) : Splat(0)), d_x);
          at.Store(hn::MulAdd(d_sum, at.Load(x), at.Load(d_weights)), d_weights);
        });
      }
      float* d_bias = parts + taps * width;
      ForEachPiece(width, [=](auto at) { at.Store(at.Load(d_bias) + at.Load(d_sums), d_bias); });
    }
  }
}

void GateRows(const GatePass& pass) {
#pragma omp parallel for
  for (int64_t row = 0; row < pass.rows; ++row) {
    const int64_t start = row * pass.width;
    ForEachPiece(pass.width, [=](auto at) {
      const Vec x = at.Load(pass.x + start);
      const Vec gate = at.Load(pass.gate + row * pass.gate_stride);
      const Vec sigmoid = Sigmoid(gate);
      const Vec factor = pass.silu ? gate * sigmoid : sigmoid;
      if (pass.out) return at.Store(x * factor, pass.out + start);
      const Vec d_out = at.Load(pass.d_out + start);
      const Vec slope = pass.silu ? SiluSlope(gate, sigmoid) : sigmoid * (Splat(1) - sigmoid);
      at.Store(d_out * factor, pass.d_x + start);
      at.Store(d_out * x * slope, pass.d_gate + start);
    });
  }
}

}  // namespace ablate::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ablate::cpu {

HWY_EXPORT(ConvolveRows);
HWY_EXPORT(ConvolveRowsBack);
HWY_EXPORT(GateRows);

void Convolution(const ConvolutionPass& pass) { HWY_DYNAMIC_DISPATCH(ConvolveRows)(pass); }

void ConvolutionGradient(const ConvolutionPass& pass) {
  HWY_DYNAMIC_DISPATCH(ConvolveRowsBack)(pass);
}

void Gate(const GatePass& pass) { HWY_DYNAMIC_DISPATCH(GateRows)(pass); }

}  // namespace ablate::cpu
#endif
