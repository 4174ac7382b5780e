#pragma once

#include "worker/engine/ops/cuda/device.cuh"

// The running softmax as a scan. A block takes one head of one sequence, a warp a stretch of its
// positions and a lane N channels. Each warp totals its stretch, takes over the totals of those
// before it, and goes through its stretch again for the results.
namespace ablate::cuda {

inline constexpr int kMostScanWarps = 32;
inline constexpr int kMostScanThreads = kMostScanWarps * kWarp;

// Where a thread works.
struct ScanPlace {
  __device__ explicit ScanPlace(const RunningSoftmaxPass& pass)
      : warps(Threads() / kWarp),
        batch(Block() / pass.shape.heads),
        head(Block() % pass.shape.heads),
        begin(static_cast<int>(pass.shape.length * Warp() / warps)),
        end(static_cast<int>(pass.shape.length * (Warp() + 1) / warps)) {}

  __device__ int64_t Cell(const HeadShape& shape, int position) const {
    return (batch * shape.length + position) * shape.heads + head;
  }

  int warps;
  int64_t batch;
  int64_t head;
  int begin;
  int end;
};

template <typename T, int N>
__global__ void __launch_bounds__(kMostScanThreads)
    RunningSoftmaxKernel(const RunningSoftmaxPass pass) {
  __shared__ float peaks[kMostScanWarps];
  __shared__ float sums[kMostScanWarps];
  __shared__ Floats<N> numerators[kMostScanWarps][kWarp];
  const HeadShape& shape = pass.shape;
  const ScanPlace place(pass);
  const T* values = RowOf<T>(pass.v, place.batch, 0, place.head / pass.group);

  for (int first_channel = 0; first_channel < shape.channels; first_channel += kWarp * N) {
    const int channel = first_channel + Lane() * N;
    const bool active = channel < shape.channels;
    ScaledSum total;
    Floats<N> numerator{};
    // Returns the weight of what it added.
    const auto add = [&](float peak, float sum, const Floats<N>& terms, float& earlier) {
      const float fading = total.Raise(peak);
      const float weight = __expf(peak - total.peak);
      earlier = total.sum;
      total.sum += weight * sum;
      for (int i = 0; i < N; ++i) numerator[i] = numerator[i] * fading + weight * terms[i];
      return weight;
    };
    const auto add_position = [&](int position, float& earlier) {
      const auto v = active ? Floats<N>::Load(values + position * pass.v.position_stride + channel)
                            : Floats<N>{};
      return add(pass.scores[place.Cell(shape, position)], 1, v, earlier);
    };

    float earlier = 0;
#pragma unroll 4
    for (int position = place.begin; position < place.end; ++position)
      add_position(position, earlier);
    __syncthreads();
    if (Lane() == 0) {
      peaks[Warp()] = total.peak;
      sums[Warp()] = total.sum;
    }
    numerators[Warp()][Lane()] = numerator;
    __syncthreads();

    total = {};
    numerator = {};
    for (int warp = 0; warp < Warp(); ++warp)
      add(peaks[warp], sums[warp], numerators[warp][Lane()], earlier);
    for (int position = place.begin; position < place.end; ++position) {
      const float newest = add_position(position, earlier);
      const int64_t cell = place.Cell(shape, position);
      const float inverse = 1 / total.sum;
      Floats<N> out;
      for (int i = 0; i < N; ++i) out[i] = numerator[i] * inverse;
      if (active) out.Store(static_cast<T*>(pass.out) + cell * shape.channels + channel);
      if (channel == 0) {
        pass.shares[cell] = newest * inverse;
        pass.keeps[cell] = earlier * inverse;
      }
    }
  }
}

template <typename T, int N>
__global__ void __launch_bounds__(kMostScanThreads)
    RunningSoftmaxGradientKernel(const RunningSoftmaxPass pass) {
  // A lane has its own channels' part of the drift.
  struct Carried {
    Floats<N> later;
    float drift;
  };
  __shared__ float fadings[kMostScanWarps];
  __shared__ Carried totals[kMostScanWarps][kWarp];
  __shared__ Floats<N> falls[kMostScanWarps][kWarp];  // `out` before a stretch, less at its end.
  const HeadShape& shape = pass.shape;
  const ScanPlace place(pass);
  const T* values = RowOf<T>(pass.v, place.batch, 0, place.head / pass.group);

  for (int first_channel = 0; first_channel < shape.channels; first_channel += kWarp * N) {
    const int channel = first_channel + Lane() * N;
    const bool active = channel < shape.channels;
    const auto load = [&](const void* array, int position) {
      if (!active || position < 0) return Floats<N>{};
      return Floats<N>::Load(static_cast<const T*>(array) +
                             place.Cell(shape, position) * shape.channels + channel);
    };
    Carried sums{};
    // Returns this lane's part of the score's gradient.
    const auto pass_over = [&](int position, Floats<N>& d_v) {
      const float share = pass.shares[place.Cell(shape, position)];
      const float keep = pass.keeps[place.Cell(shape, position)];
      const auto v = active ? Floats<N>::Load(values + position * pass.v.position_stride + channel)
                            : Floats<N>{};
      const auto d_out = load(pass.d_out, position);
      const auto previous = load(pass.out, position - 1);
      float pull = 0;
      for (int i = 0; i < N; ++i) {
        const float all = sums.later[i] + d_out[i];
        pull += all * (v[i] - previous[i]);
        d_v[i] = all * share;
        sums.later[i] = all * keep;
      }
      const float d_score = share * (keep * pull + sums.drift);
      sums.drift = keep * (sums.drift - share * pull);
      return d_score;
    };

    Floats<N> d_v;
    float fading = 1;
#pragma unroll 4
    for (int position = place.end - 1; position >= place.begin; --position) {
      pass_over(position, d_v);
      fading *= pass.keeps[place.Cell(shape, position)];
    }
    auto fall = load(pass.out, place.begin - 1);
    const auto last = load(pass.out, place.end - 1);
    for (int i = 0; i < N; ++i) fall[i] -= last[i];
    __syncthreads();
    if (Lane() == 0) fadings[Warp()] = fading;
    totals[Warp()][Lane()] = sums;
    falls[Warp()][Lane()] = fall;
    __syncthreads();

    sums = {};
    for (int warp = place.warps - 1; warp > Warp(); --warp) {
      const Carried& total = totals[warp][Lane()];
      for (int i = 0; i < N; ++i) {
        sums.drift += sums.later[i] * falls[warp][Lane()][i];
        sums.later[i] = sums.later[i] * fadings[warp] + total.later[i];
      }
      sums.drift = sums.drift * fadings[warp] + total.drift;
    }
    for (int position = place.end - 1; position >= place.begin; --position) {
      const int64_t cell = place.Cell(shape, position);
      const float d_score = LaneSum(pass_over(position, d_v));
      if (active) d_v.Store(static_cast<T*>(pass.d_v) + cell * shape.channels + channel);
      if (Lane() == 0)
        pass.d_scores[cell] = d_score + (first_channel > 0 ? pass.d_scores[cell] : 0);
    }
  }
}

}  // namespace ablate::cuda
