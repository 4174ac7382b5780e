#include "worker/engine/ops/cuda/launches.h"
#include "worker/engine/ops/cuda/rows.cuh"
#include "worker/engine/ops/cuda/running_softmax.cuh"

namespace ablate::cuda {
namespace {

// What TunedKernels has just allocated is aligned wherever its width is.
template <typename T>
class Launches : public Primitives {
 public:
  void Norm(const NormForward& pass) const override {
    const bool wide = Aligned<float, 4>({pass.residual, pass.gain}, {pass.width}) &&
                      Aligned<T, 4>({pass.update}, {});
    WithWidth<4>(wide, [&](auto n) {
      Launch(NormKernel<T, n()>, Blocks(pass.rows, kRowWarps), kRowThreads, pass);
    });
  }

  void NormGradient(const NormBackward& pass) const override {
    const bool wide = Aligned<float, 4>({pass.sum, pass.gain, pass.d_sum}, {pass.width}) &&
                      Aligned<T, 4>({pass.d_normed}, {});
    WithWidth<4>(wide, [&](auto n) {
      Launch(NormGradientKernel<T, n()>, Blocks(pass.rows, kNormGroupRows), kRowThreads, pass);
    });
  }

  void Rotate(const Rotation& pass) const override {
    const int64_t half = pass.shape.channels / 2;
    const bool wide = Aligned<T, 4>(pass.in, half) && Aligned<T, 4>(pass.out, half) &&
                      Aligned<float, 4>({pass.cos, pass.sin}, {});
    const unsigned blocks = Blocks(pass.shape.batch * pass.shape.length, kRowWarps);
    WithWidth<4>(wide, [&](auto n) { Launch(RotateKernel<T, n()>, blocks, kRowThreads, pass); });
  }

  void SwiGlu(const SwiGluPass& pass) const override { Gate<false>(pass); }
  void SwiGluGradient(const SwiGluPass& pass) const override { Gate<true>(pass); }

  void CrossEntropy(const CrossEntropyPass& pass) const override {
    const int threads = ThreadsFor(pass.width, /*per_warp=*/1024, kMostLossThreads);
    WithWidth<kWidest>(Aligned<T, kWidest>({pass.logits}, {pass.row_stride}), [&](auto n) {
      Launch(CrossEntropyKernel<T, n()>, Blocks(pass.rows, 1), threads, pass);
    });
  }

  void RunningSoftmax(const RunningSoftmaxPass& pass) const override { Scan<false>(pass); }
  void RunningSoftmaxGradient(const RunningSoftmaxPass& pass) const override { Scan<true>(pass); }

 private:
  static constexpr int kWidest = 16 / sizeof(T);

  template <bool kBackward>
  static void Gate(const SwiGluPass& pass) {
    const int threads = ThreadsFor(pass.width, int64_t{kWarp} * kWidest, kRowThreads);
    WithWidth<kWidest>(pass.width % kWidest == 0, [&](auto n) {
      Launch(SwiGluKernel<T, n(), kBackward>, Blocks(pass.rows, 1), threads, pass);
    });
  }

  template <bool kBackward>
  static void Scan(const RunningSoftmaxPass& pass) {
    const HeadShape& shape = pass.shape;
    const int threads = ThreadsFor(shape.length, /*per_warp=*/16, kMostScanThreads);
    const bool wide = Aligned<T, 2>(pass.v, shape.channels) && Aligned<T, 2>({pass.d_out}, {});
    WithWidth<2>(wide, [&](auto n) {
      Launch(kBackward ? RunningSoftmaxGradientKernel<T, n()> : RunningSoftmaxKernel<T, n()>,
             Blocks(shape.batch * shape.heads, 1), threads, pass);
    });
  }
};

}  // namespace

std::unique_ptr<Primitives> MakePrimitives(bool bf16) {
  if (bf16) return std::make_unique<Launches<Bf16>>();
  return std::make_unique<Launches<float>>();
}

}  // namespace ablate::cuda
