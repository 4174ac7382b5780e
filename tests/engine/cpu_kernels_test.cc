// The Python tests only see the instruction set that this CPU picks. These run every one it has.

#include "worker/engine/ops/cpu/cpu_kernels.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <random>

#include "tests/engine/dense_operations.h"
#include "tests/engine/recurrent_operations.h"
#include "worker/engine/model/decoder.h"

namespace ablate {
namespace {

class CpuKernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam());
    at::manual_seed(0);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t Size(int64_t most) { return 1 + static_cast<int64_t>(random_() % most); }

 private:
  std::mt19937_64 random_{1};
};

std::vector<int64_t> TargetsOfThisCpu() {
  std::vector<int64_t> targets;
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if (hwy::SupportedTargets() & target) targets.push_back(target);
  }
  return targets;
}

INSTANTIATE_TEST_SUITE_P(Each, CpuKernels, testing::ValuesIn(TargetsOfThisCpu()),
                         [](const auto& info) { return hwy::TargetName(info.param); });

double RelativeError(const Tensor& got, const Tensor& expected) {
  return ((got - expected).abs().max() / expected.abs().max()).item<double>();
}

TEST_P(CpuKernels, MultiplyAnyShapeAndLayoutToTheSameBitsOnAnyThreads) {
  const auto kernels = cpu::MakeCpuKernels();
  const int threads = at::get_num_threads();
  for (int trial = 0; trial < 48; ++trial) {
    const int64_t most = trial < 32 ? 70 : 700;
    const int64_t m = Size(most);
    const int64_t n = Size(most);
    const int64_t k = Size(most);
    const Tensor a = trial & 1 ? at::randn({k, m}).t() : at::randn({m, k});
    const Tensor b = trial & 2 ? at::randn({n, k}).t() : at::randn({k, n});
    const bool accumulate = trial & 4;
    // Columns beside the result show a write past its edge.
    const Tensor before = at::randn({m, n + 3});
    const auto multiply = [&](int thread_count) {
      at::set_num_threads(thread_count);
      Tensor all = before.clone();
      Tensor out = all.narrow(1, 0, n);
      kernels->Multiply(a, b, out, accumulate);
      return all;
    };
    const Tensor expected = before.to(at::kDouble);
    expected.narrow(1, 0, n).addmm_(a.to(at::kDouble), b.to(at::kDouble), accumulate);
    EXPECT_LT(RelativeError(multiply(1), expected), 2e-6) << m << " " << n << " " << k;
    EXPECT_TRUE(multiply(1).equal(multiply(3)));
  }
  at::set_num_threads(threads);
}

// Around the borders of a vector and of the tiles of 48 queries and 192 keys.
constexpr std::array<int64_t, 9> kAwkwardLengths = {1, 2, 17, 47, 48, 49, 191, 193, 385};

TEST_P(CpuKernels, MixAsDenseMapsDoAtAwkwardLengthsAndExtremeScores) {
  const auto kernels = cpu::MakeCpuKernels();
  for (const int64_t length : kAwkwardLengths) {
    for (const double scale : {1, 30}) {
      SCOPED_TRACE(scale);
      const int64_t batch = length < 100 ? Size(3) : 1;
      const int64_t kv_heads = length < 100 ? Size(2) : 1;
      const int64_t heads = kv_heads * Size(2);
      const Tensor q = at::randn({batch, length, heads, Size(70)}) * scale;
      const Tensor k = at::randn({batch, length, kv_heads, q.size(3)}) * scale;
      const Tensor v = at::randn({batch, length, kv_heads, Size(70)});
      // Float32 rounds a score in the thousands by 1e-4, and with it each weight.
      const double tolerance = scale == 1 ? 2e-5 : 2e-3;
      for (const Weighting weighting : {Weighting::kExponential, Weighting::kTaylor}) {
        test::ExpectLikeDense(
            [&](const Tensors& in) { return kernels->Attention(in[0], in[1], in[2], weighting); },
            [&](const Tensors& in) { return test::DenseAttention(in, weighting); }, {q, k, v},
            tolerance);
      }
      test::ExpectLikeDense(
          [&](const Tensors& in) { return kernels->RunningSoftmax(in[0], in[1]); },
          test::DenseRunningSoftmax, {at::randn({batch, length, heads}) * scale * scale, v}, 2e-5);
    }
  }
}

TEST_P(CpuKernels, RecurAsTheFormulaDoesWithDecaysOfAnySize) {
  test::ExpectRecurrenceLikeDense(*cpu::MakeCpuKernels(), 2e-5);
}

TEST_P(CpuKernels, ConvolveGateAndAttendInAWindowAsTheFormulasDo) {
  test::ExpectConvolutionAndGateLikeDense(*cpu::MakeCpuKernels(), 2e-5);
  test::ExpectWindowLikeDense(*cpu::MakeCpuKernels(), 2e-5);
}

TEST_P(CpuKernels, GiveEvenTheSmallestProbabilitiesToTheirLastDigits) {
  const Tensor exponents = at::linspace(-79.9, 0, 20001);
  Tensor logits = at::stack({at::zeros_like(exponents), exponents}, 1);
  cpu::MakeCpuKernels()->CrossEntropy(logits, at::zeros({logits.size(0)}, at::kLong), 1.0F);
  const Tensor ratios = logits.select(1, 1) / exponents.to(at::kDouble).sigmoid();
  EXPECT_LT((ratios - 1).abs().max().item<double>(), 4e-7);
}

TEST_P(CpuKernels, TreatEachTokenAsTheFormulasDoAtAnyWidthAndMagnitude) {
  const auto kernels = cpu::MakeCpuKernels();
  for (int trial = 0; trial < 12; ++trial) {
    const double scale = std::array{1e-4, 1.0, 300.0}[trial % 3];
    SCOPED_TRACE(scale);
    const int64_t width = 2 + Size(70);
    const int64_t inner = Size(70);
    const auto rows = [&] { return at::randn({2, 1 + 5 * trial, width}) * scale; };

    // The product's backward pass makes the norm's output again.
    test::ExpectLikeDense(
        [&](const Tensors& in) {
          const auto [sum, normed] = kernels->AddAndNorm(in[0], in[1], in[2], 1e-6);
          return at::cat({sum / scale, kernels->Linear(normed, in[3], in[4])}, 2);
        },
        [&](const Tensors& in) {
          const Tensor sum = in[0] + in[1];
          const Tensor normed = test::DenseNorm(sum, in[2]);
          return at::cat({sum / scale, normed.matmul(in[3].t()) + in[4]}, 2);
        },
        {rows(), rows(), at::randn({width}), at::randn({inner, width}), at::randn({inner})}, 2e-5);

    // Or else a small result would lie within the tolerance of zero.
    const double size = std::min(scale * scale, 1.0);
    test::ExpectLikeDense(
        [&](const Tensors& in) { return kernels->FeedForward(in[0], in[1], in[2]) / size; },
        [&](const Tensors& in) { return test::DenseFeedForward(in) / size; },
        {rows(), at::randn({2 * inner, width}), at::randn({width, inner})}, 2e-4);

    const Tensor angles = at::randn({inner, width});
    const RotaryTable table{angles.cos(), angles.sin()};
    test::ExpectLikeDense([&](const Tensors& in) { return kernels->Rotate(in[0], table); },
                          [&](const Tensors& in) { return test::DenseRotation(in[0], table); },
                          {at::randn({2, inner, Size(3), 2 * width}) * scale}, 1e-6);

    Tensor logits = rows()[0] * 10;
    const Tensor targets = at::randint(width, {logits.size(0)}, at::kLong);
    const Tensor precise = logits.to(at::kDouble).requires_grad_();
    const Tensor expected = precise.log_softmax(1).gather(1, targets.unsqueeze(1)).squeeze(1);
    (-0.5 * expected.sum()).backward();
    EXPECT_TRUE(
        kernels->CrossEntropy(logits, targets, 0.5).to(at::kDouble).allclose(expected, 1e-6, 2e-6));
    EXPECT_TRUE(logits.to(at::kDouble).allclose(precise.grad(), 0, 1e-6));
  }
}

TEST_P(CpuKernels, TrainEveryVariantAsThePortableOnesDo) {
  const auto tuned = cpu::MakeCpuKernels();
  const Kernels portable(at::kCPU, at::kFloat);
  for (const Variant& variant : Variants()) {
    const int64_t kv_heads = Size(2);
    const ModelConfig config{.hidden = 4 * kv_heads * (1 + Size(20)),
                             .ffn = Size(90),
                             .heads = 2 * kv_heads,
                             .kv_heads = kv_heads,
                             .context = 150 + Size(150),
                             .vocabulary = 1 + Size(200),
                             .layer_mixers = {variant.name, "standard"}};
    const Tensor windows = at::randint(config.vocabulary, {2, config.context + 1}, at::kLong);
    const auto pass = [&](const Kernels& kernels) {
      Decoder model(config, kernels);
      model.Initialize(0, std::vector<int64_t>(config.context, 1));
      for (const auto& [name, tensor] : model.Tensors()) {
        if (tensor.dim() == 2) tensor.mul_(6);
      }
      const Tensor scores = model.Score(windows, Layers::kAll, 1);
      return std::pair(scores, model.parameters().Gradients());
    };
    const auto [scores, gradients] = pass(*tuned);
    const auto [expected_scores, expected_gradients] = pass(portable);
    EXPECT_LT(RelativeError(scores, expected_scores), 1e-5) << variant.name;
    EXPECT_LT(RelativeError(gradients, expected_gradients), 1e-4) << variant.name;
  }
}

}  // namespace
}  // namespace ablate
