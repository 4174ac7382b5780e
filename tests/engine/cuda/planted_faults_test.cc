// The emulation and the check on the device are worth only what they catch.

#include <ATen/ops/ones.h>
#include <gmock/gmock.h>

#include "common/base/error.h"
#include "tests/emulation/graph.h"
#include "worker/engine/gpu/proof.h"
#include "worker/engine/ops/cuda/cuda_kernels.h"
#include "worker/engine/ops/cuda/device.cuh"
#include "worker/engine/ops/gradient.h"

namespace ablate::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

void ReadAt(const float* address) { [[maybe_unused]] const volatile float value = *address; }

void DisagreeAboutABarrier(int /*unused*/) {
  if (cuda::Warp() == 0) cuda::__syncthreads();
}

class EmulationDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  void TearDown() override { emulation::quirks = {}; }
};

TEST_F(EmulationDeathTest, AnAccessPastEitherEndOfATensor) {
  EXPECT_DEATH(cuda::Launch(ReadAt, 1, 32, at::ones({12}).const_data_ptr<float>() + 12),
               "outside a tensor");
  emulation::quirks.backwards = true;
  EXPECT_DEATH(cuda::Launch(ReadAt, 1, 32, at::ones({12}).const_data_ptr<float>() - 1),
               "outside a tensor");
}

TEST_F(EmulationDeathTest, AMisalignedAccess) {
  const Tensor numbers = at::ones({32});
  SwiGluPass pass{1, 8, numbers.data_ptr(), numbers.data_ptr<float>() + 17};
  EXPECT_DEATH(cuda::MakePrimitives(/*bf16=*/false)->SwiGlu(pass), "misaligned");
}

TEST_F(EmulationDeathTest, ABarrierThatSomeThreadsNeverReach) {
  EXPECT_DEATH(cuda::Launch(DisagreeAboutABarrier, 1, 64, 0), "never come");
}

TEST(EmulatedGraph, RepeatsOperationsButNotTheHostsWork) {
  const Tensor input = at::ones({3});
  Tensor output;
  double factor = 2;
  const auto replay = emulation::Capture([&] { output = (input * factor).view({3, 1}) + 1; });
  factor = 100;
  input.fill_(5);
  replay();
  EXPECT_EQ(output.sum().item<double>(), 3 * (5 * 2 + 1));
  EXPECT_THAT([&] { emulation::Capture([&] { input.sum().item(); }); },
              ThrowsMessage<Error>(HasSubstr("not permitted")));
}

const ModelConfig kProvenModel = {
    .hidden = 24, .ffn = 40, .heads = 2, .kv_heads = 1, .context = 70, .vocabulary = 50};

// The portable kernels, but for the last row of one operation's result or gradient.
class SpoiltKernels : public Kernels {
 public:
  SpoiltKernels(at::ScalarType dtype, std::string_view operation, bool in_gradient)
      : Kernels(at::kCPU, dtype), operation_(operation), in_gradient_(in_gradient) {}

  NormedSum AddAndNorm(const Tensor& residual, const Tensor& update, const Tensor& gain,
                       double epsilon) const override {
    const NormedSum right = Kernels::AddAndNorm(residual, update, gain, epsilon);
    return {right.sum, Spoil("norm", right.normed)};
  }
  Tensor Rotate(const Tensor& x, const RotaryTable& table) const override {
    return Spoil("rotation", Kernels::Rotate(x, table));
  }
  Tensor FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const override {
    return Spoil("feed-forward", Kernels::FeedForward(x, gate_up, down));
  }
  Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                   Weighting weighting) const override {
    return Spoil(weighting == Weighting::kTaylor ? "Taylor" : "softmax attention",
                 Kernels::Attention(q, k, v, weighting));
  }
  Tensor RunningSoftmax(const Tensor& scores, const Tensor& v) const override {
    return Spoil("running", Kernels::RunningSoftmax(scores, v));
  }
  Tensor CrossEntropy(Tensor& logits, const Tensor& targets,
                      std::optional<float> gradient_scale) const override {
    Tensor scores = Kernels::CrossEntropy(logits, targets, gradient_scale);
    if (operation_ == "loss") (in_gradient_ ? logits : scores)[-1].neg_();
    return scores;
  }

 private:
  Tensor Spoil(std::string_view operation, const Tensor& right) const {
    if (operation != operation_) return right;
    const auto changed = [](const Tensor& x, bool spoil) {
      Tensor copy = x.detach().clone(at::MemoryFormat::Contiguous);
      if (spoil) copy.flatten(0, -2)[-1].neg_();
      return copy;
    };
    return WithGradient({right}, {changed(right, !in_gradient_)}, [=, this](const Tensors& d) {
      return Tensors{changed(d[0], in_gradient_)};
    })[0];
  }

  std::string_view operation_;
  bool in_gradient_;
};

TEST(Proof, FindsOneWrongRowOfAnyOperationAndNamesIt) {
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    ProveKernels(SpoiltKernels(dtype, "none", false), kProvenModel);
    for (const char* operation :
         {"norm", "rotation", "feed-forward", "softmax attention", "Taylor", "running", "loss"}) {
      for (const bool in_gradient : {false, true}) {
        EXPECT_THAT(
            [&] { ProveKernels(SpoiltKernels(dtype, operation, in_gradient), kProvenModel); },
            ThrowsMessage<Error>(testing::AllOf(HasSubstr(operation),
                                                HasSubstr(in_gradient ? "gradient" : "result"))))
            << operation;
      }
    }
  }
}

TEST(Proof, FindsAFewPercentInEveryRowOfBf16) {
  struct Biased : Kernels {
    using Kernels::Kernels;
    Tensor FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const override {
      return Kernels::FeedForward(x, gate_up, down) * 1.03;
    }
  };
  EXPECT_THAT([] { ProveKernels(Biased(at::kCPU, at::kBFloat16), kProvenModel); },
              ThrowsMessage<Error>(HasSubstr("feed-forward")));
}

TEST(Proof, FindsAResultThatVariesInItsLastBits) {
  struct Racing : Kernels {
    using Kernels::Kernels;
    Tensor Rotate(const Tensor& x, const RotaryTable& table) const override {
      return Kernels::Rotate(x, table) * (1 + 1e-6 * ++calls);
    }
    mutable int calls = 0;
  };
  EXPECT_THAT([] { ProveKernels(Racing(at::kCPU, at::kFloat), kProvenModel); },
              ThrowsMessage<Error>(HasSubstr("changes from one time to the next")));
}

TEST(Proof, FindsALaunchThatFailsOnlyAtTheRunsSize) {
  struct Limited : Kernels {
    using Kernels::Kernels;
    Tensor Rotate(const Tensor& x, const RotaryTable& table) const override {
      if (x.size(0) > 4) throw Error("CUDA error: invalid configuration argument");
      return Kernels::Rotate(x, table);
    }
  };
  ProveKernels(Limited(at::kCPU, at::kFloat), kProvenModel, 4);
  EXPECT_THAT([] { ProveKernels(Limited(at::kCPU, at::kFloat), kProvenModel, 5); },
              ThrowsMessage<Error>(HasSubstr("invalid configuration")));
}

TEST(Proof, PassesTheCudaKernelsAtAwkwardWidths) {
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    for (const ModelConfig& model :
         {kProvenModel,
          ModelConfig{
              .hidden = 2, .ffn = 1, .heads = 1, .kv_heads = 1, .context = 1, .vocabulary = 2},
          ModelConfig{.hidden = 18,
                      .ffn = 7,
                      .heads = 3,
                      .kv_heads = 3,
                      .context = 33,
                      .vocabulary = 65}}) {
      EXPECT_NO_THROW(
          ProveKernels(*cuda::MakeCudaKernels(at::kCPU, dtype, /*bf16_cores=*/true), model));
    }
  }
}

}  // namespace
}  // namespace ablate::test
