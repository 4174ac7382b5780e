#include "ablate/variants.h"

#include <gtest/gtest.h>

#include "ablate/error.h"
#include "ablate/formula.h"

namespace ablate {
namespace {

TEST(Formula, FollowsTheUsualPrecedence) {
  const FormulaVariables variables = {{"d", 6}, {"dh", 4}};
  EXPECT_EQ(EvaluateFormula("1 + d*dh - 8/2/2", variables), 23);
  EXPECT_EQ(EvaluateFormula("(d - dh - 1) * round( d/dh )", variables), 2);
  for (const char* bad : {"", "d +", "(d", "d dh", "x", "inf", "d^2"}) {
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

TEST(MicroBatch, StaysWithinARanksShare) {
  const RunSpec run{.model = {64, 256, 2, 2, 2048, 300, false, true, 1e4, {"standard"}},
                    .recipe = {.batch = 11}};
  EXPECT_EQ(MicroBatch(run, {}), 2);
  EXPECT_EQ(MicroBatch(run, {.device = "cuda"}), 8);
  EXPECT_EQ(MicroBatch(run, {.micro_batch = 64, .ranks = 2}), 6);
}

}  // namespace
}  // namespace ablate
