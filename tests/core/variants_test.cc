#include "ablate/variants.h"

#include <gtest/gtest.h>

#include <format>

#include "ablate/costs.h"
#include "common/base/error.h"
#include "common/core/formula.h"

namespace ablate {
namespace {

TEST(Formula, FollowsTheUsualPrecedence) {
  const FormulaVariables variables = {{"d", 6}, {"dh", 4}};
  EXPECT_EQ(EvaluateFormula("1 + d*dh - 8/2/2", variables), 23);
  EXPECT_EQ(EvaluateFormula("(d - dh - 1) * round( d/dh )", variables), 2);
  EXPECT_EQ(EvaluateFormula("min(d, dh + 1) - min(2*d, 30)", variables), -7);
  for (const char* bad : {"", "min(d)", "d +", "(d", "d dh", "x", "inf", "d^2"}) {
    EXPECT_THROW(EvaluateFormula(bad, variables), Error) << bad;
  }
}

TEST(Variants, CountQwenHalfBillionAsItsMakersDo) {
  const ModelConfig qwen{.hidden = 896,
                         .ffn = 4864,
                         .heads = 14,
                         .kv_heads = 2,
                         .context = 2048,
                         .vocabulary = 151936,
                         .layer_mixers = std::vector<std::string>(24, "standard")};
  EXPECT_EQ(CountParameters(qwen), 494'032'768);
}

TEST(Variants, AllHaveCostsAndStandardComesFirst) {
  EXPECT_EQ(Variants().front().name, kStandardVariant);
  const ModelConfig model{.hidden = 64, .heads = 4, .kv_heads = 2, .context = 32};
  for (const Variant& variant : Variants()) {
    const MixerCost cost = CostOf(variant, model, 2);
    EXPECT_GT(cost.flops, 0) << variant.name;
    EXPECT_GT(cost.activations, 0) << variant.name;
  }
  EXPECT_THROW(VariantNamed("nope"), BadInput);
}

TEST(Variants, CostWhatEachLayersOptionsMakeThem) {
  ModelConfig model{.hidden = 8, .ffn = 8, .heads = 2, .kv_heads = 1, .context = 100};
  model.layer_mixers.assign(3, "standard");
  const double standard = ForwardFlops(model, 1);
  PlaceMixer(model, {"sliding_window", {0}});
  EXPECT_EQ(ForwardFlops(model, 1), standard);
  PlaceMixer(model, {"sliding_window", {1}, R"({"window":10})"});
  // It leaves out a triangle of 90 positions, with a score and a weighted value for each pair.
  EXPECT_EQ(ForwardFlops(model, 1), standard - 0.5 * 90 * 90 * 4 * 8);
  EXPECT_EQ(LayerCosts(model, 1)[0].cache, 100 * 2 * 4);
  EXPECT_EQ(LayerCosts(model, 1)[1].cache, 10 * 2 * 4);
  for (const char* bad : {"0", "16777217", "2.5", "\"dh\"", "null"}) {
    EXPECT_THROW(PlaceMixer(model, {"sliding_window", {2}, std::format(R"({{"window":{}}})", bad)}),
                 BadInput)
        << bad;
  }
}

TEST(MicroBatch, StaysWithinARanksShare) {
  const RunSpec run{.model = {.hidden = 64,
                              .ffn = 256,
                              .heads = 2,
                              .context = 2048,
                              .vocabulary = 300,
                              .rope_theta = 1e4,
                              .layer_mixers = {"standard"}},
                    .recipe = {.batch = 11}};
  EXPECT_EQ(MicroBatch(run, {}), 2);
  EXPECT_EQ(MicroBatch(run, {.device = "cuda"}), 8);
  EXPECT_EQ(MicroBatch(run, {.micro_batch = 64, .ranks = 2}), 6);
}

TEST(MicroBatch, MakesTheFewestEvenPassesThatFitMemory) {
  RunSpec run{.model = {2048, 6144, 16, 8, 2048, 151'936, true, true, 1e6},
              .recipe = {.batch = 12, .precision = "bf16"}};
  run.model.layer_mixers.assign(28, "standard");
  const auto room_for = [&](int64_t sequences) {
    return 1.26 * EstimateMemory(run, {.micro_batch = sequences, .device = "cuda"}).peak_bytes;
  };
  const Execution gpu{.device = "cuda"};
  EXPECT_EQ(MicroBatchWithin(run, gpu, room_for(12)), 8);
  EXPECT_EQ(MicroBatchWithin(run, gpu, room_for(7)), 6);
  EXPECT_EQ(MicroBatchWithin(run, gpu, room_for(5)), 4);
  EXPECT_EQ(MicroBatchWithin(run, gpu, room_for(2)), 2);
  EXPECT_EQ(MicroBatchWithin(run, gpu, 1e9), 1);
  EXPECT_FALSE(FitsMemory(run, {.micro_batch = 1, .device = "cuda"}, 1e9));

  // A model of 1.7 billion parameters gets its 16,384 tokens. A deeper one must recompute for that.
  EXPECT_EQ(MicroBatch(run, gpu), 8);
  run.model.layer_mixers.assign(36, "standard");
  EXPECT_LT(MicroBatch(run, gpu), 8);
  EXPECT_TRUE(FitsMemory(run, gpu, 80e9));
  EXPECT_EQ(MicroBatch(run, {.device = "cuda", .recompute = true}), 8);
}

}  // namespace
}  // namespace ablate
