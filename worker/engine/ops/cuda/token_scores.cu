// The one score that `nonapprox` gives each token and head, from a single reading of Q and K.

#include "worker/engine/ops/cuda/device.cuh"

namespace ablate::cuda {
namespace {

constexpr int kScoreThreads = 256;
constexpr int kHeadLanes = 8;
constexpr int kBlockHeads = kScoreThreads / kHeadLanes;

// One of `heads` heads of one token, for each kHeadLanes threads.
struct TokenHead {
  __device__ TokenHead(const HeadShape& shape, int64_t heads)
      : index(Block() * kBlockHeads + Thread() / kHeadLanes),
        batch(index / heads / shape.length),
        position(index / heads % shape.length),
        head(index % heads),
        exists(batch < shape.batch) {}

  int64_t index;
  int64_t batch;
  int64_t position;
  int64_t head;
  bool exists;
};

template <typename T, int N>
__global__ void __launch_bounds__(kScoreThreads) TokenScoreKernel(const TokenScorePass pass) {
  const TokenHead place(pass.shape, pass.shape.heads);
  float score = 0;
  if (place.exists) {
    const T* queries = RowOf<T>(pass.q, place.batch, place.position, place.head);
    const T* keys = RowOf<T>(pass.k, place.batch, place.position, place.head / pass.group);
    for (int channel = Thread() % kHeadLanes * N; channel < pass.shape.channels;
         channel += kHeadLanes * N) {
      const auto q = Floats<N>::Load(queries + channel);
      const auto k = Floats<N>::Load(keys + channel);
      for (int i = 0; i < N; ++i) score += q[i] * Sigmoid(q[i]) * k[i];
    }
  }
  score = LaneSum<kHeadLanes>(score);
  if (place.exists && Thread() % kHeadLanes == 0) pass.scores[place.index] = score * pass.scale;
}

// By the heads of K, so that one thread adds up a group's gradients.
template <typename T, int N>
__global__ void __launch_bounds__(kScoreThreads)
    TokenScoreGradientKernel(const TokenScorePass pass) {
  const int64_t channels = pass.shape.channels;
  const TokenHead place(pass.shape, pass.shape.heads / pass.group);
  if (!place.exists) return;
  for (int channel = Thread() % kHeadLanes * N; channel < channels; channel += kHeadLanes * N) {
    const auto k =
        Floats<N>::Load(RowOf<T>(pass.k, place.batch, place.position, place.head) + channel);
    Floats<N> d_k{};
    for (int64_t member = 0; member < pass.group; ++member) {
      const int64_t head = place.head * pass.group + member;
      const int64_t cell = place.index * pass.group + member;
      const float d_score = pass.scores[cell] * pass.scale;
      auto q = Floats<N>::Load(RowOf<T>(pass.q, place.batch, place.position, head) + channel);
      for (int i = 0; i < N; ++i) {
        const float sigmoid = Sigmoid(q[i]);
        const float silu = q[i] * sigmoid;
        d_k[i] += d_score * silu;
        q[i] = d_score * k[i] * (sigmoid + silu * (1 - sigmoid));
      }
      q.Store(static_cast<T*>(pass.d_q) + cell * channels + channel);
    }
    d_k.Store(static_cast<T*>(pass.d_k) + place.index * channels + channel);
  }
}

template <typename T>
void LaunchScores(const TokenScorePass& pass, bool backward) {
  constexpr int kWidest = 16 / sizeof(T);
  const HeadShape& shape = pass.shape;
  const int64_t heads = shape.batch * shape.length * shape.heads / (backward ? pass.group : 1);
  const bool wide =
      Aligned<T, kWidest>(pass.q, shape.channels) && Aligned<T, kWidest>(pass.k, shape.channels);
  WithWidth<kWidest>(wide, [&](auto n) {
    Launch(backward ? TokenScoreGradientKernel<T, n()> : TokenScoreKernel<T, n()>,
           Blocks(heads, kBlockHeads), kScoreThreads, pass);
  });
}

}  // namespace

void TokenScores(const TokenScorePass& pass, bool bf16) {
  (bf16 ? LaunchScores<Bf16> : LaunchScores<float>)(pass, /*backward=*/false);
}

void TokenScoresGradient(const TokenScorePass& pass, bool bf16) {
  (bf16 ? LaunchScores<Bf16> : LaunchScores<float>)(pass, /*backward=*/true);
}

}  // namespace ablate::cuda
