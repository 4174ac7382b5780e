// Long sums and large scores are where bf16 would go wrong. The dense form gets the rounded inputs,
// so the errors are the operations' own.

#include <ATen/Context.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/record_function.h>
#include <gtest/gtest.h>

#include "tests/engine/dense_operations.h"
#include "tests/engine/recurrent_operations.h"

namespace ablate::test {
namespace {

// Past 32², where the scan has three levels, and long enough for several tiles of rows.
constexpr int64_t kLongContext = 1061;

// Values with a mean, since a sum in bf16 stops growing at 256 times its terms.
Tensor Bf16Values() { return (at::randn({1, kLongContext, 1, 4}) + 1).to(at::kBFloat16); }

TEST(PortableKernels, TaylorAttentionIsStableInBf16) {
  at::manual_seed(0);
  const Kernels kernels(at::kCPU, at::kBFloat16);
  for (const double scale : {0.01, 1.0, 100.0}) {
    SCOPED_TRACE(scale);
    const auto heads = [&](int64_t count) {
      return (at::randn({1, kLongContext, count, 4}) * scale).to(at::kBFloat16);
    };
    ExpectLikeDense(
        [&](const Tensors& in) {
          return kernels.Attention(in[0], in[1], in[2], Weighting::kTaylor);
        },
        [](const Tensors& in) { return DenseAttention(in, Weighting::kTaylor); },
        {heads(2), heads(1), Bf16Values()}, 0.03);
  }
}

// As on a GPU for which LibTorch has no fused attention.
TEST(PortableKernels, SoftmaxAttentionKeepsNoMapWithoutAFusedKernel) {
  at::manual_seed(0);
  const Kernels kernels(at::kCPU, at::kBFloat16);
  const auto attend = [&](const Tensors& in) {
    return kernels.Attention(in[0], in[1], in[2], Weighting::kExponential);
  };
  const Tensors in = {Bf16Values(), Bf16Values(), Bf16Values()};
  at::globalContext().setSDPUseFlash(false);
  static int whole_maps = 0;
  const at::CallbackHandle counter =
      at::addThreadLocalCallback(at::RecordFunctionCallback([](const at::RecordFunction& call) {
        whole_maps += std::string_view(call.name()).ends_with("attention_math");
        return std::unique_ptr<at::ObserverContext>();
      }));
  ExpectLikeDense(
      attend, [](const Tensors& all) { return DenseAttention(all, Weighting::kExponential); }, in,
      0.03);
  EXPECT_EQ(whole_maps, 0);
  at::scaled_dot_product_attention(in[0], in[1], in[2]);
  EXPECT_EQ(whole_maps, 1);
  at::removeCallback(counter);
  at::globalContext().setSDPUseFlash(true);
}

TEST(PortableKernels, RunningSoftmaxIsStableInBf16) {
  at::manual_seed(0);
  const Kernels kernels(at::kCPU, at::kBFloat16);
  const Tensor noise = at::randn({1, kLongContext, 2});
  const Tensor ramp = at::arange(kLongContext).view({1, -1, 1}) * 5;
  for (const Tensor& scores : {noise * 0, noise * 3000, noise + ramp, noise - ramp, noise - 5000}) {
    ExpectLikeDense([&](const Tensors& in) { return kernels.RunningSoftmax(in[0], in[1]); },
                    DenseRunningSoftmax, {scores, Bf16Values()}, 0.01);
  }
}

TEST(PortableKernels, RecurConvolveGateAndAttendInAWindowAsTheFormulasDo) {
  at::manual_seed(0);
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    const Kernels kernels(at::kCPU, dtype);
    const double tolerance = dtype == at::kFloat ? 2e-5 : 0.03;
    ExpectRecurrenceLikeDense(kernels, tolerance);
    ExpectConvolutionAndGateLikeDense(kernels, tolerance);
    ExpectWindowLikeDense(kernels, tolerance);
  }
}

// The scores that it asks of LibTorch, which are the same on a GPU.
TEST(PortableKernels, AWindowSkipsWhatItCannotSee) {
  const Kernels kernels(at::kCPU, at::kFloat);
  static int64_t scores = 0;
  const auto count = [](const at::RecordFunction& call) {
    if (std::string_view(call.name()) == "aten::scaled_dot_product_attention") {
      const at::IntArrayRef q = call.inputs()[0].toTensor().sizes();
      scores += q[0] * q[1] * q[2] * call.inputs()[1].toTensor().size(2);
    }
    return std::unique_ptr<at::ObserverContext>();
  };
  const at::CallbackHandle counter =
      at::addThreadLocalCallback(at::RecordFunctionCallback(count).needsInputs(true));
  constexpr int64_t kWindow = 64;
  for (const int64_t length : {512, 8192}) {
    const Tensor x = at::randn({1, length, 1, 8});
    scores = 0;
    kernels.WindowAttention(x, x, x, kWindow);
    EXPECT_GE(scores, length * kWindow);
    EXPECT_LE(scores, length * kWindow * 5 / 4);
  }
  at::removeCallback(counter);
}

// One key all along and next to no decay: the state grows far past its terms, and the delta rule's
// system is as far from the identity as it gets.
TEST(PortableKernels, RecurrenceIsStableInBf16) {
  at::manual_seed(0);
  const Kernels kernels(at::kCPU, at::kBFloat16);
  const Tensor key = at::full({1, kLongContext, 1, 4}, 0.5, at::kBFloat16);
  for (const bool delta_rule : {false, true}) {
    ExpectLikeDense(
        [&](const Tensors& in) { return kernels.Recurrence(RecurrenceOf(in, delta_rule), {}); },
        [&](const Tensors& in) { return DenseRecurrence(RecurrenceOf(in, delta_rule)); },
        {key, key, Bf16Values(), at::full({1, kLongContext, 1, delta_rule ? 1 : 4}, -1e-4),
         at::full({1, kLongContext, 1}, 0.99)},
        0.03);
  }
}

}  // namespace
}  // namespace ablate::test
