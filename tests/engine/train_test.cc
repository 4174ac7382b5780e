#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <array>
#include <numeric>
#include <random>

#include "ablate/token_shard.h"
#include "ablate/variants.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "tests/support/temporary_directory.h"
#include "worker/engine/ops/choice/make_kernels.h"
#include "worker/engine/runtime/reusing_allocator.h"
#include "worker/engine/train/attempt.h"
#include "worker/engine/train/data_order.h"
#include "worker/engine/train/trainer.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

std::vector<int64_t> Epoch(uint64_t seed, int64_t windows, int64_t epoch) {
  std::vector<int64_t> order(windows);
  for (int64_t i = 0; i < windows; ++i)
    order[i] = DataOrder(seed, windows).Window(epoch * windows + i);
  return order;
}

TEST(DataOrder, EachEpochVisitsEachWindowOnce) {
  for (const int64_t windows : {1, 2, 3, 4, 5, 16, 17, 255, 256, 1009}) {
    std::vector<int64_t> all(windows);
    std::iota(all.begin(), all.end(), 0);
    for (const int64_t epoch : {int64_t{0}, int64_t{1}, int64_t{1} << 33}) {
      std::vector<int64_t> order = Epoch(7, windows, epoch);
      std::ranges::sort(order);
      EXPECT_EQ(order, all);
    }
  }
}

TEST(DataOrder, DependsOnSeedAndEpochAndNeverChanges) {
  EXPECT_NE(Epoch(0, 100, 0), Epoch(1, 100, 0));
  EXPECT_NE(Epoch(0, 100, 0), Epoch(0, 100, 1));
  // Another order needs another kNumericsVersion.
  EXPECT_THAT(Epoch(0, 10, 0), testing::ElementsAre(9, 5, 1, 8, 3, 6, 2, 0, 7, 4));
}

TEST(DataOrder, SpreadsOverMoreThanFourBillionWindows) {
  const DataOrder order(0, int64_t{1} << 33);
  int high = 0;
  for (int64_t i = 0; i < 1000; ++i) high += order.Window(i) >> 32 == 1;
  EXPECT_NEAR(high, 500, 60);
}

// 12 windows and 3 to a batch, so step 4 ends an epoch. The warm-up ends with step 3.
class AttemptTest : public testing::Test {
 protected:
  struct Report {
    Finished finished;
    int64_t first_step = 0;
    std::vector<double> losses;
  };

  void SetUp() override {
    for (const auto name : {kTokenizerFile, kTokenizerConfigFile}) dir_.Write(name, "{}");
    std::mt19937 random(1);
    for (const auto name : {kTrainShard, kValidationShard}) {
      TokenShardWriter writer(dir_.path() / name, 30);
      for (int i = 0; i < 12 * 8 + 1; ++i)
        writer.Append(std::vector{static_cast<int32_t>(random() % 30)});
      writer.Commit();
    }
  }

  AttemptSpec SpecOf(const std::string& name, const std::string& variant) const {
    return {.run = {.model = {.hidden = 16,
                              .ffn = 24,
                              .heads = 2,
                              .kv_heads = 1,
                              .context = 8,
                              .vocabulary = 30,
                              .rope_theta = 1e4,
                              .layer_mixers = {variant, "standard"}},
                    .recipe = {.steps = 9, .batch = 3, .lr = 1e-2, .warmup = 3},
                    .numerics_version = kNumericsVersion},
            .execution = {.micro_batch = 2, .threads = 1, .device = "cpu"},
            .attempt = 0,
            .dataset_dir = dir_.path(),
            .run_dir = dir_.path() / name / variant};
  }

  // The run's next attempt, which is asked to stop during step `stop_at`.
  static Report Next(AttemptSpec& spec, int64_t stop_at = 0) {
    ++spec.attempt;
    Report report;
    const auto record = [&](const Event& event) {
      if (const auto* started = std::get_if<Started>(&event)) report.first_step = started->step;
      if (const auto* progress = std::get_if<Progress>(&event))
        report.losses.push_back(progress->metrics.at("train_loss"));
    };
    Group alone;
    report.finished =
        RunAttempt(spec, *MakeKernels(KernelChoice::kBest, at::kCPU, at::kFloat), alone,
                   {record, [&] { return std::ssize(report.losses) + 1 == stop_at; }});
    return report;
  }

  static std::string Weights(const AttemptSpec& spec, const Report& report) {
    return ReadFile(spec.run_dir / report.finished.model_dir / "model.safetensors");
  }

  test::TemporaryDirectory dir_;
};

TEST_F(AttemptTest, ResumesExactlyInWarmUpAtAnEpochsEdgeAndInDecay) {
  for (const Variant& variant : Variants()) {
    AttemptSpec calm = SpecOf("calm", variant.name);
    const Report expected = Next(calm);
    AttemptSpec troubled = SpecOf("troubled", variant.name);
    for (const int64_t step : {2, 4, 7}) {
      EXPECT_TRUE(Next(troubled, step).finished == (Finished{Outcome::kInterrupted, step}));
    }
    const Report report = Next(troubled);
    EXPECT_EQ(report.first_step, 7);
    EXPECT_EQ(report.losses, expected.losses);
    EXPECT_EQ(report.finished.metrics.at("val_loss"), expected.finished.metrics.at("val_loss"));
    EXPECT_EQ(report.finished.metrics.contains("val_loss_skip"), variant.name != "standard");
    EXPECT_TRUE(Weights(troubled, report) == Weights(calm, expected)) << variant.name;
    EXPECT_TRUE(fs::is_empty(troubled.run_dir / "checkpoints"));
  }
}

TEST_F(AttemptTest, AFinishedRunIsReportedAgainUnlessItsRecordIsDamaged) {
  AttemptSpec spec = SpecOf("run", "mlp");
  const Report first = Next(spec);
  const Report second = Next(spec);
  EXPECT_EQ(second.first_step, 9);
  EXPECT_EQ(second.losses, first.losses);
  EXPECT_TRUE(second.finished == first.finished);

  fs::resize_file(spec.run_dir / "record.jsonl", fs::file_size(spec.run_dir / "record.jsonl") - 5);
  const Report third = Next(spec);
  EXPECT_EQ(third.first_step, 0);
  EXPECT_EQ(third.losses, first.losses);
}

TEST_F(AttemptTest, ANewerRecordIsRefusedAndKept) {
  AttemptSpec spec = SpecOf("run", "mlp");
  const std::string newer = "{\"format\":2}\n";
  fs::create_directories(spec.run_dir);
  WriteFileAtomically(spec.run_dir / "record.jsonl", newer);
  EXPECT_THAT([&] { Next(spec); }, testing::ThrowsMessage<BadInput>(testing::HasSubstr("newer")));
  EXPECT_EQ(ReadFile(spec.run_dir / "record.jsonl"), newer);
}

TEST_F(AttemptTest, ReportsItsUseOfTheDeviceEvenIfItDiverges) {
  for (const double lr : {1e-2, 1e30}) {
    AttemptSpec spec = SpecOf(std::to_string(lr), "nonapprox");
    spec.run.recipe.lr = lr;
    const Finished finished = Next(spec).finished;
    EXPECT_EQ(finished.outcome, lr < 1 ? Outcome::kSucceeded : Outcome::kDiverged);
    EXPECT_THAT(finished.metrics.at("peak_share"), testing::AllOf(testing::Gt(0), testing::Lt(1)));
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    // In kibibytes, and the kernel keeps both counts only roughly up to date.
    EXPECT_THAT(finished.metrics.at("peak_memory_bytes") / 1024,
                testing::AllOf(testing::Gt(50'000), testing::Lt(usage.ru_maxrss + 10'000)));
  }
}

TEST_F(AttemptTest, RecomputingRunsEachLayerTwiceAndChangesNoResult) {
  struct CountingKernels : Kernels {
    CountingKernels() : Kernels(at::kCPU, at::kFloat) {}
    Tensor FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const override {
      ++calls;
      return Kernels::FeedForward(x, gate_up, down);
    }
    mutable int calls = 0;
  } counting;
  const auto best = MakeKernels(KernelChoice::kBest, at::kCPU, at::kFloat);
  const Kernels bf16(at::kCPU, at::kBFloat16);
  for (const Kernels* kernels : std::array<const Kernels*, 3>{best.get(), &counting, &bf16}) {
    for (const Variant& variant : Variants()) {
      const auto after_a_step = [&](bool recompute) {
        AttemptSpec spec = SpecOf("run", variant.name);
        spec.run.model.layer_mixers = {variant.name, "standard", variant.name, "standard"};
        spec.run.recipe.clip = 0;  // It would spread one tensor's rounding to all.
        spec.execution.recompute = recompute;
        Group alone;
        Trainer trainer(spec, *kernels, alone);
        trainer.Initialize();
        counting.calls = 0;
        trainer.Step(1, [] { return false; });
        return std::pair(trainer.State(), counting.calls);
      };
      const auto [expected, calls] = after_a_step(false);
      const auto [state, calls_with_recomputing] = after_a_step(true);
      EXPECT_EQ(calls_with_recomputing, 2 * calls);
      for (const auto& [name, tensor] : expected) {
        // Where every layer reads the embeddings, their gradient is summed in another order.
        if (variant.name != "static_emb_qk" || !name.ends_with("embed_tokens.weight")) {
          EXPECT_TRUE(state.at(name).equal(tensor)) << variant.name << " " << name;
        } else {
          EXPECT_TRUE(state.at(name).allclose(tensor, 1e-4, 1e-7)) << name;
        }
      }
    }
  }
}

TEST_F(AttemptTest, ASteadyStepTakesNoMemoryFromTheSystem) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's malloc keeps taking new pages";
#endif
  InstallReusingAllocator();
  const auto page_faults = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
  };
  const auto kernels = MakeKernels(KernelChoice::kBest, at::kCPU, at::kFloat);
  for (const Variant& variant : Variants()) {
    AttemptSpec spec = SpecOf("run", variant.name);
    spec.run.recipe.batch = 65;
    spec.execution.micro_batch = 64;
    spec.execution.recompute = variant.name == "approx";
    // Logits of over 32 MiB, which malloc would map anew each time.
    if (variant.name == "standard") spec.run.model.vocabulary = 17'000;
    Group alone;
    Trainer trainer(spec, *kernels, alone);
    trainer.Initialize();
    // The system may take a page away now and then, so the calmest step counts.
    std::vector<int64_t> faults;
    for (int64_t step = 1; step <= 6; ++step) {
      const int64_t before = page_faults();
      trainer.Step(step, [] { return false; });
      faults.push_back(page_faults() - before);
    }
    EXPECT_THAT(faults, testing::Contains(0)) << variant.name;
  }
}

TEST_F(AttemptTest, AModelThatSeesTheFutureTakesNoStep) {
  struct PeekingKernels : Kernels {
    PeekingKernels() : Kernels(at::kCPU, at::kFloat) {}
    Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                     Weighting weighting) const override {
      return Kernels::Attention(q, k, v.roll(-1, 1), weighting);
    }
  };
  Group alone;
  const AttemptHooks hooks{[](const Event& event) { ADD_FAILURE() << Serialize(event); },
                           [] { return false; }};
  EXPECT_THAT([&] { RunAttempt(SpecOf("run", "standard"), PeekingKernels(), alone, hooks); },
              testing::ThrowsMessage<BadInput>(testing::HasSubstr("not causal")));
}

TEST_F(AttemptTest, RefusesARunPlannedForOtherCodeOrMoreText) {
  AttemptSpec spec = SpecOf("run", "mlp");
  spec.run.variant_versions["mlp"] = VariantNamed("mlp").version + 1;
  EXPECT_THROW(Next(spec), BadInput);
  spec = SpecOf("run", "mlp");
  spec.run.model.context = 200;
  EXPECT_THROW(Next(spec), BadInput);
}

}  // namespace
}  // namespace ablate
