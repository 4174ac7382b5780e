// Every CUDA kernel against its dense form, in emulation: in both precisions, with the threads in
// both orders, at awkward sizes and at addresses that allow no wide access.

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>
#include <gtest/gtest.h>

#include <array>
#include <tuple>

#include "tests/emulation/threads.h"
#include "tests/engine/dense_operations.h"
#include "worker/engine/ops/cuda/cuda_kernels.h"
#include "worker/engine/ops/vocabulary.h"

namespace ablate::test {
namespace {

// The same numbers, one element past an aligned address.
Tensor Misaligned(const Tensor& x) {
  return at::cat({x.new_zeros({1}), x.flatten()}).narrow(0, 1, x.numel()).view(x.sizes());
}

class CudaKernels : public testing::TestWithParam<std::tuple<at::ScalarType, bool>> {
 protected:
  void SetUp() override {
    emulation::quirks = {.backwards = std::get<1>(GetParam())};
    at::manual_seed(0);
  }
  void TearDown() override { emulation::quirks = {}; }

  at::ScalarType dtype() const { return std::get<0>(GetParam()); }
  const Kernels& kernels() const { return *kernels_; }
  Tensor Activations(at::IntArrayRef sizes, double scale = 1) const {
    return (at::randn(sizes) * scale).to(dtype());
  }

  // `tolerance` is for float32.
  void Expect(const Operation& operation, const Operation& dense, const Tensors& inputs,
              double tolerance = 2e-5) const {
    if (dtype() == at::kBFloat16) tolerance = 0.02;
    ExpectLikeDense(operation, dense, inputs, tolerance);
    if (inputs[0].numel() > 4000) return;  // The small cases reach the same code.
    SCOPED_TRACE("misaligned");
    const auto misaligned = [&](Tensors in) {
      for (Tensor& input : in) input = Misaligned(input);
      return operation(in);
    };
    ExpectLikeDense(misaligned, dense, inputs, tolerance);
  }

  void ExpectTaylor(const Kernels& set, const Tensors& inputs) const {
    Expect(
        [&](const Tensors& in) { return set.Attention(in[0], in[1], in[2], Weighting::kTaylor); },
        [](const Tensors& in) { return DenseAttention(in, Weighting::kTaylor); }, inputs);
  }

 private:
  std::unique_ptr<Kernels> kernels_ = cuda::MakeCudaKernels(at::kCPU, dtype(), /*bf16_cores=*/true);
};

INSTANTIATE_TEST_SUITE_P(Each, CudaKernels,
                         testing::Combine(testing::Values(at::kFloat, at::kBFloat16),
                                          testing::Bool()));

using Sizes = std::array<int64_t, 2>;

TEST_P(CudaKernels, AddNormAndProject) {
  for (const auto [rows, width] : {Sizes{1, 2}, {4, 7}, {17, 64}, {33, 130}, {5, 1028}, {2, 259}}) {
    for (const double scale : {1e-4, 300.0}) {
      // The product's backward pass makes the norm's output again.
      Expect(
          [&](const Tensors& in) {
            const auto [sum, normed] = kernels().AddAndNorm(in[0], in[1], in[2], 1e-6);
            return at::cat({sum / scale, kernels().Linear(normed, in[3], in[4])}, 2);
          },
          [&](const Tensors& in) {
            const Tensor sum = in[0] + in[1];
            return at::cat({sum / scale, DenseNorm(sum, in[2]).matmul(in[3].t()) + in[4]}, 2);
          },
          {at::randn({2, rows, width}) * scale, Activations({2, rows, width}, scale),
           at::randn({width}), at::randn({9, width}), at::randn({9})});
    }
    Expect([&](const Tensors& in) { return kernels().Norm(in[0], in[1], 1e-6); },
           [](const Tensors& in) { return DenseNorm(in[0], in[1]); },
           {Activations({rows, 3, width}), at::randn({width})});
  }
}

TEST_P(CudaKernels, FeedForward) {
  for (const int64_t width : {1, 7, 64, 264, 300, 2056}) {
    for (const double scale : {1, 40}) {
      Expect([&](const Tensors& in) { return kernels().FeedForward(in[0], in[1], in[2]); },
             DenseFeedForward,
             {Activations({2, 3, 10}, scale), Activations({2 * width, 10}).to(at::kFloat),
              at::randn({10, width})});
    }
  }
}

TEST_P(CudaKernels, RotateAloneAndInsideAProjection) {
  for (const auto [length, half] : {Sizes{1, 1}, {3, 5}, {9, 8}, {13, 36}}) {
    const Tensor angles = at::randn({length, half});
    const RotaryTable table{angles.cos(), angles.sin()};
    const Tensor heads = Activations({2, length, 7, 2 * half});
    Expect([&](const Tensors& in) { return kernels().Rotate(in[0].narrow(2, 1, 5), table); },
           [&](const Tensors& in) { return DenseRotation(in[0].narrow(2, 1, 5), table); }, {heads});
    // With V, without it, and with a V that nothing uses.
    for (const auto& [split, used] :
         {std::pair<std::vector<int64_t>, int64_t>{{3, 2, 2}, 7}, {{4, 3}, 7}, {{3, 2, 2}, 5}}) {
      Expect(
          [&](const Tensors& in) {
            Tensors parts = kernels().SplitAndRotate(in[0].clone(), split, table);
            if (used < 7) parts.pop_back();
            return at::cat(parts, 2);
          },
          [&](const Tensors& in) {
            const int64_t turned = split[0] + split[1];
            return at::cat(
                {DenseRotation(in[0].slice(2, 0, turned), table), in[0].slice(2, turned, used)}, 2);
          },
          {heads});
    }
  }
}

TEST_P(CudaKernels, ScoreTargetsAndAddToTheHeadsGradient) {
  const bool half = dtype() == at::kBFloat16;
  for (const int64_t vocabulary : {1, 2, 63, 64, 1025, 33001}) {
    SCOPED_TRACE(vocabulary);
    const Tensor targets = at::randint(vocabulary, {5}, at::kLong);
    targets[0].fill_(vocabulary - 1);
    const auto picked = [&](const Tensor& logits) {
      return logits.log_softmax(1).gather(1, targets.unsqueeze(1)).squeeze(1);
    };
    const auto expect_near = [](const Tensor& got, const Tensor& expected, double tolerance) {
      EXPECT_TRUE(got.to(at::kDouble).allclose(expected, tolerance, tolerance));
    };

    Tensor logits = Misaligned(Activations({5, vocabulary}, 200));
    const Tensor precise = logits.to(at::kDouble).requires_grad_();
    (-0.5 * picked(precise).sum()).backward();
    expect_near(kernels().CrossEntropy(logits, targets, 0.5), picked(precise), 2e-5);
    expect_near(logits, precise.grad(), half ? 2e-3 : 2e-5);

    const Tensors in = {Activations({5, 8}), at::randn({vocabulary, 8}) / 3};
    const Tensors dense = {in[0].to(at::kDouble), in[1].to(at::kDouble)};
    for (const Tensor& leaf : {in[0], in[1], dense[0], dense[1]})
      leaf.requires_grad_().mutable_grad() = at::zeros_like(leaf) + 1;
    const Tensor expected = picked(dense[0].mm(dense[1].t()));
    (-0.5 * expected.sum()).backward();
    const double tolerance = half ? 0.015 : 1e-5;
    expect_near(ScoreTargets(kernels(), in[0], in[1], targets, 0.5), expected, tolerance);
    for (const size_t i : {0, 1}) expect_near(in[i].grad(), dense[i].grad(), tolerance);
  }
}

// Around the borders of a warp's 16 rows and a block's 64, and at sizes that need padding.
TEST_P(CudaKernels, TaylorAttention) {
  for (const auto [length, size] : {Sizes{1, 32},
                                    {2, 6},
                                    {15, 64},
                                    {17, 128},
                                    {63, 34},
                                    {64, 32},
                                    {65, 72},
                                    {129, 64},
                                    {200, 20},
                                    {9, 130}}) {
    const int64_t batch = length < 20 ? 2 : 1;
    const int64_t kv_heads = length == 2 ? 2 : 1;
    const double scale = length % 2 == 0 ? 30 : 1;
    ExpectTaylor(kernels(), {Activations({batch, length, 2 * kv_heads, size}, scale),
                             Activations({batch, length, kv_heads, size}, scale),
                             Activations({batch, length, kv_heads, size}) + 1});
  }
  ExpectTaylor(kernels(), {Activations({1, 19, 1, 8}), Activations({1, 19, 1, 8}),
                           Activations({1, 19, 1, 40})});
}

TEST_P(CudaKernels, DoWithoutTensorCoresOnAnOldGpu) {
  emulation::quirks.old = true;
  const auto old = cuda::MakeCudaKernels(at::kCPU, dtype(), /*bf16_cores=*/false);
  const Tensor heads = Activations({1, 33, 1, 32});
  ExpectTaylor(*old, {heads, heads.flip(1), heads.flip(3)});
  Expect([&](const Tensors& in) { return old->FeedForward(in[0], in[1], in[2]); }, DenseFeedForward,
         {Activations({2, 3, 10}), at::randn({32, 10}), at::randn({10, 16})});
}

TEST_P(CudaKernels, TokenScoresInFloat32) {
  for (const auto [length, size] : {Sizes{1, 1}, {5, 6}, {2, 16}, {11, 64}, {3, 72}, {37, 20}}) {
    const auto parts = [](const Tensors& in) { return in[0].split_with_sizes({6, 2, 2}, 2); };
    const auto scores = [&](const Tensors& in) {
      return kernels().TokenScores(parts(in)[0], parts(in)[1]);
    };
    const auto dense = [&](const Tensors& in) {
      const Tensor q = parts(in)[0];
      return (q * q.sigmoid() * parts(in)[1].repeat_interleave(3, 2)).sum(3) / std::sqrt(size);
    };
    Expect(scores, dense, {Activations({2, length, 10, size})});
    const Tensor large = Activations({2, length, 10, size}, 100);
    EXPECT_TRUE(scores({large}).to(at::kDouble).allclose(dense({large.to(at::kDouble)}), 0, 0.02));
  }
}

// Each warp takes about 16 positions, up to 32 warps, and a lane takes one or two channels at a
// time.
TEST_P(CudaKernels, RunningSoftmaxOfAnyScores) {
  for (const auto [length, size] : {Sizes{1, 1}, {2, 33}, {16, 64}, {17, 6}, {47, 70}, {531, 2}}) {
    const Tensor noise = at::randn({length < 20 ? 2 : 1, length, 2});
    const Tensor ramp = at::arange(length).view({1, -1, 1}) * 5;
    for (const Tensor& scores : {noise, noise * 3000, noise + ramp, noise - ramp - 5000}) {
      Expect([&](const Tensors& in) { return kernels().RunningSoftmax(in[0], in[1]); },
             DenseRunningSoftmax, {scores, Activations({noise.size(0), length, 1, size}) + 1});
    }
  }
}

}  // namespace
}  // namespace ablate::test
