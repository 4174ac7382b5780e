#pragma once

#include "worker/engine/ops/cuda/device.cuh"

// Kernels that treat each token alone. They are bound by memory, so each moves a number once.
namespace ablate::cuda {

inline constexpr int kRowThreads = 256;
inline constexpr int kRowWarps = kRowThreads / kWarp;
inline constexpr int kMostLossThreads = kWarp * kWarp;

// A warp to a row. Its second reading of the row comes from the cache.
template <typename T, int N>
__global__ void __launch_bounds__(kRowThreads) NormKernel(const NormForward pass) {
  const int64_t row = Block() * kRowWarps + Warp();
  if (row >= pass.rows) return;
  const int64_t start = row * pass.width;
  const int first = Lane() * N;
  float squares = 0;
  for (int column = first; column < pass.width; column += kWarp * N) {
    auto x = Floats<N>::Load(pass.residual + start + column);
    if (pass.update) {
      const auto update = Floats<N>::Load(static_cast<const T*>(pass.update) + start + column);
      for (int i = 0; i < N; ++i) x[i] += update[i];
      x.Store(pass.sum + start + column);
    }
    for (int i = 0; i < N; ++i) squares += x[i] * x[i];
  }
  const float inverse = rsqrtf(LaneSum(squares) / static_cast<float>(pass.width) + pass.epsilon);
  if (first == 0) pass.inverse_rms[row] = inverse;
  for (int column = first; column < pass.width; column += kWarp * N) {
    auto x = Floats<N>::Load((pass.update ? pass.sum : pass.residual) + start + column);
    const auto gain = Floats<N>::Load(pass.gain + column);
    for (int i = 0; i < N; ++i) x[i] *= inverse * gain[i];
    x.Store(static_cast<T*>(pass.normed) + start + column);
  }
}

// A block to a group of rows, taken a few at a time so that they stay in the cache: a warp finds
// each row's component along itself, then a thread to a column goes down them.
template <typename T, int N>
__global__ void __launch_bounds__(kRowThreads) NormGradientKernel(const NormBackward pass) {
  __shared__ float radials[kRowWarps];
  const int64_t group_start = Block() * kNormGroupRows;
  const int64_t group_end = min(group_start + kNormGroupRows, pass.rows);
  const T* d_normed = static_cast<const T*>(pass.d_normed);
  float* d_gain_part = pass.d_gain_parts + Block() * pass.width;

  for (int64_t first = group_start; first < group_end; first += kRowWarps) {
    if (const int64_t row = first + Warp(); row < group_end) {
      float along = 0;
      for (int column = Lane() * N; column < pass.width; column += kWarp * N) {
        const auto x = Floats<N>::Load(pass.sum + row * pass.width + column);
        const auto d_y = Floats<N>::Load(d_normed + row * pass.width + column);
        const auto gain = Floats<N>::Load(pass.gain + column);
        for (int i = 0; i < N; ++i) along += d_y[i] * gain[i] * x[i];
      }
      const float inverse = pass.inverse_rms[row];
      along = LaneSum(along) / static_cast<float>(pass.width);
      if (Lane() == 0) radials[row - first] = along * inverse * inverse;
    }
    __syncthreads();
    for (int column = Thread() * N; column < pass.width; column += kRowThreads * N) {
      const auto gain = Floats<N>::Load(pass.gain + column);
      auto d_gain = first > group_start ? Floats<N>::Load(d_gain_part + column) : Floats<N>{};
      for (int64_t row = first; row < min(first + kRowWarps, group_end); ++row) {
        const int64_t cell = row * pass.width + column;
        const auto x = Floats<N>::Load(pass.sum + cell);
        const auto d_y = Floats<N>::Load(d_normed + cell);
        auto d_x = pass.d_sum ? Floats<N>::Load(pass.d_sum + cell) : Floats<N>{};
        const float inverse = pass.inverse_rms[row];
        for (int i = 0; i < N; ++i) {
          d_x[i] += (d_y[i] * gain[i] - x[i] * radials[row - first]) * inverse;
          d_gain[i] += d_y[i] * x[i] * inverse;
        }
        d_x.Store(pass.d_residual + cell);
        if (pass.d_update) d_x.Store(static_cast<T*>(pass.d_update) + cell);
      }
      d_gain.Store(d_gain_part + column);
    }
    __syncthreads();
  }
}

// A warp to a token.
template <typename T, int N>
__global__ void __launch_bounds__(kRowThreads) RotateKernel(const Rotation pass) {
  const HeadShape& shape = pass.shape;
  const int64_t token = Block() * kRowWarps + Warp();
  if (token >= shape.batch * shape.length) return;
  const int64_t batch = token / shape.length;
  const int64_t position = token % shape.length;
  const auto half = static_cast<int>(shape.channels / 2);
  for (int pair = Lane() * N; pair < shape.heads * half; pair += kWarp * N) {
    const int head = pair / half;
    const int channel = pair % half;
    const T* in = RowOf<T>(pass.in, batch, position, head) + channel;
    const auto cos = Floats<N>::Load(pass.cos + position * half + channel);
    const auto sin = Floats<N>::Load(pass.sin + position * half + channel);
    const auto low = Floats<N>::Load(in);
    const auto high = Floats<N>::Load(in + half);
    Floats<N> new_low;
    Floats<N> new_high;
    for (int i = 0; i < N; ++i) {
      new_low[i] = low[i] * cos[i] - high[i] * sin[i] * pass.direction;
      new_high[i] = high[i] * cos[i] + low[i] * sin[i] * pass.direction;
    }
    T* out = RowOf<T>(pass.out, batch, position, head) + channel;
    new_low.Store(out);
    new_high.Store(out + half);
  }
}

// A block to a row.
template <typename T, int N, bool kBackward>
__global__ void __launch_bounds__(kRowThreads) SwiGluKernel(const SwiGluPass pass) {
  const int64_t start = Block() * pass.width;
  T* gates = static_cast<T*>(pass.gate_up) + 2 * start;
  T* ups = gates + pass.width;
  T* products = static_cast<T*>(pass.product) + start;
  for (int column = Thread() * N; column < pass.width; column += Threads() * N) {
    auto gate = Floats<N>::Load(gates + column);
    auto up = Floats<N>::Load(ups + column);
    auto product = kBackward ? Floats<N>::Load(products + column) : Floats<N>{};
    for (int i = 0; i < N; ++i) {
      const float sigmoid = Sigmoid(gate[i]);
      const float silu = gate[i] * sigmoid;
      const float d_product = product[i];
      product[i] = silu * up[i];
      gate[i] = d_product * up[i] * (sigmoid + silu * (1 - sigmoid));
      up[i] = d_product * silu;
    }
    product.Store(products + column);
    if constexpr (kBackward) {
      gate.Store(gates + column);
      up.Store(ups + column);
    }
  }
}

inline __device__ ScaledSum WarpTotal(ScaledSum total) {
  for (int step = kWarp / 2; step > 0; step /= 2) {
    total.Add({__shfl_xor_sync(kAllLanes, total.peak, step),
               __shfl_xor_sync(kAllLanes, total.sum, step)});
  }
  return total;
}

// A block to a row, and a large one to a long row, so that the rows in flight fit the cache for
// their second reading. The last access of a row may reach into its padding, which it leaves as it
// is.
template <typename T, int N>
__global__ void __launch_bounds__(kMostLossThreads)
    CrossEntropyKernel(const CrossEntropyPass pass) {
  __shared__ float peaks[kWarp];
  __shared__ float sums[kWarp];
  T* logits = static_cast<T*>(pass.logits) + Block() * pass.row_stride;
  const auto width = static_cast<int>(pass.width);
  const auto target = static_cast<int>(pass.targets[Block()]);
  const auto target_logit = static_cast<float>(logits[target]);

  ScaledSum total;
  for (int column = Thread() * N; column < width; column += Threads() * N) {
    auto x = Floats<N>::Load(logits + column);
    float peak = x[0];
    for (int i = 1; i < N; ++i) {
      if (column + i >= width) x[i] = -INFINITY;
      peak = fmaxf(peak, x[i]);
    }
    total.Raise(peak);
    for (int i = 0; i < N; ++i) total.sum += __expf(x[i] - total.peak);
  }
  total = WarpTotal(total);
  if (Lane() == 0) {
    peaks[Warp()] = total.peak;
    sums[Warp()] = total.sum;
  }
  __syncthreads();
  total =
      WarpTotal(Lane() < Threads() / kWarp ? ScaledSum{peaks[Lane()], sums[Lane()]} : ScaledSum{});
  if (Thread() == 0) pass.log_probabilities[Block()] = target_logit - total.peak - logf(total.sum);
  if (!pass.wants_gradient) return;

  const float factor = pass.gradient_scale / total.sum;
  for (int column = Thread() * N; column < width; column += Threads() * N) {
    auto x = Floats<N>::Load(logits + column);
    for (int i = 0; i < N; ++i) {
      if (column + i >= width) continue;
      x[i] = __expf(x[i] - total.peak) * factor - (column + i == target ? pass.gradient_scale : 0);
    }
    x.Store(logits + column);
  }
}

}  // namespace ablate::cuda
