#include "common/study/statistics/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <random>
#include <tuple>

#include "common/base/error.h"
#include "tests/statistics/drawn_sweep.h"

namespace ablate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

CellLabels CellAt(const std::string& variant, const std::string& arm, const std::string& grid) {
  return {.variant = variant, .grid = grid, .arm = arm};
}

TEST(ParseReference, ReadsArmsVariantsAndValuesAsASweepFileWritesThem) {
  const std::string grid =
      R"({"data.tokenizer":{"train_bpe":512},"model.preset":"70m","model.qk_norm":true,)"
      R"("train.lr":0.001,"train.tokens":2000000})";
  const std::vector<CellLabels> cells = {
      CellAt("standard", "baseline", grid), CellAt("standard", "a=b", grid),
      CellAt("mlp", "mlp/even", grid),      CellAt("mlp", "wide", grid),
      CellAt("gla", "gla/even", grid),      CellAt("gla", "gla/odd", grid)};
  for (const auto& [text, name] : std::vector<std::pair<std::string, std::string>>{
           {"standard", "baseline"},
           {"a=b", "a=b"},
           {"mlp", "mlp/even"},
           {"gla/odd", "gla/odd"},
           {"train.lr = 1e-3", "train.lr=0.001"},
           {"train.tokens=2M", "train.tokens=2000000"},
           {"model.qk_norm=on", "model.qk_norm=true"},
           {"model.preset=70m", "model.preset=70m"},
           {"data.tokenizer={train_bpe: 512}", R"(data.tokenizer={"train_bpe":512})"}}) {
    EXPECT_EQ(NameOf(ParseReference(text, cells)), name);
    EXPECT_EQ(ParseReference(name, cells), ParseReference(text, cells));
  }
  for (const auto& refused :
       std::vector<std::pair<std::string, std::string>>{{"wied", "did you mean 'wide'"},
                                                        {"gla", "gla/even, gla/odd"},
                                                        {"train.l=1", "did you mean 'train.lr'"},
                                                        {"train.lr=2e-3", "0.001"},
                                                        {"train.lr=[", "0.001"},
                                                        {"model.qk_norm=", "true"}}) {
    EXPECT_THAT([&] { ParseReference(refused.first, cells); },
                ThrowsMessage<BadInput>(HasSubstr(refused.second)));
  }
}

TEST(ParseReference, RefusesAnArmWithSeveralCellsAtOnePoint) {
  const std::vector<CellLabels> cells = {CellAt("standard", "baseline", "{}"),
                                         CellAt("own", "own/even", R"({"window":8})"),
                                         CellAt("own", "own/even", R"({"window":16})")};
  EXPECT_THAT([&] { ParseReference("own", cells); },
              ThrowsMessage<BadInput>(HasSubstr("several cells")));
  EXPECT_THAT(Counterparts(cells, ParseReference("window=8", cells)),
              ElementsAre(ElementsAre(), ElementsAre(1), ElementsAre(1)));
}

TEST(Counterparts, AReferenceMayLackAnAxisThatDoesNotBearOnIt) {
  const std::vector<CellLabels> cells = {
      CellAt("standard", "baseline", R"({"train.schedule":"cosine"})"),
      CellAt("standard", "baseline", R"({"train.decay":10,"train.schedule":"wsd"})"),
      CellAt("mlp", "mlp/even", R"({"train.schedule":"cosine"})"),
      CellAt("mlp", "mlp/even", R"({"train.decay":10,"train.schedule":"wsd"})")};
  EXPECT_THAT(Counterparts(cells, ParseReference("train.schedule=cosine", cells)),
              ElementsAre(ElementsAre(0), ElementsAre(0), ElementsAre(2), ElementsAre(2)));
}

TEST(Reference, AdaptiveSeedsGoByTheArmThatTheDesignNames) {
  std::mt19937 random(1);
  const std::vector<RunResult> runs = DrawSweep({1, 1}, 0.01, 8, random);
  const SeedRule rule = {.min = 3, .max = 8};
  EXPECT_EQ(std::ranges::count(Replayed(runs, {rule}).wanted, true), 9);
  const Replayed sweep(runs, {rule, {.arm = "2"}});
  std::vector<std::tuple<std::string, size_t, Verdict>> rows;
  for (const Finding& finding : sweep.Findings()) {
    rows.emplace_back(finding.cell.labels.arm, finding.cell.values.size(), finding.verdict);
  }
  EXPECT_THAT(rows, ElementsAre(std::tuple("2", 8, Verdict::kBaseline),
                                std::tuple("baseline", 3, Verdict::kBetter),
                                std::tuple("1", 8, Verdict::kUnresolved)));

  // Against another arm than the design's, a cell has the pairs that there are.
  const std::vector<Finding> other =
      Conclude(sweep.design, sweep.course, Measured(sweep.course.runs, sweep.results, rule.metric),
               rule.metric, 0, Reference());
  EXPECT_EQ(other[1].test.difference.count, 3);
  EXPECT_EQ(other[1].verdict, Verdict::kWorse);
}

TEST(Reference, AcrossTokenizersOnlyATasksScoreIsPaired) {
  const Reference against = {.axis = "data.tokenizer", .value = "0"};
  std::vector<CellLabels> cells;
  std::vector<RunResult> runs;
  for (int tokenizer = 0; tokenizer < 2; ++tokenizer) {
    CellLabels& labels = cells.emplace_back(
        CellAt("standard", "baseline", std::format(R"({{"data.tokenizer":{}}})", tokenizer)));
    labels.point = labels.unit = std::to_string(tokenizer);
    for (uint64_t seed = 0; seed < 3; ++seed) {
      runs.push_back({labels, seed, "succeeded", tokenizer * (1 + 0.01 * static_cast<double>(seed)),
                      labels.unit});
    }
  }
  const auto other = [&](const std::string& metric) {
    return Judge(GroupIntoCells(runs, against, metric), metric)[1];
  };
  EXPECT_EQ(other("wikitext.bits_per_byte").verdict, Verdict::kWorse);
  EXPECT_EQ(other("peak_memory_bytes").reason, Reason::kNoBaseline) << "its hardware differs";
  for (RunResult& run : runs) run.evaluation.clear();
  for (const std::string metric :
       {"val_loss", "train_loss", "val_bits_per_byte", "tokens_per_second"}) {
    EXPECT_EQ(other(metric).reason, Reason::kOtherUnit) << metric;
    EXPECT_FALSE(other(metric).test.difference.mean);
  }
  const auto check = [&](const std::string& metric) {
    CheckDesign({SeedRule{3, 5, 0, metric}, against}, cells);
  };
  EXPECT_THROW(check("val_loss"), BadInput);
  EXPECT_NO_THROW(check("wikitext.bits_per_byte"));
}

}  // namespace
}  // namespace ablate
