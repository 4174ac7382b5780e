#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <limits>
#include <random>
#include <set>

#include "client/render/comparison.h"
#include "common/study/statistics/verdicts.h"

namespace ablate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr double kInfinite = std::numeric_limits<double>::infinity();

CellLabels Baseline(const std::string& grid = "{}") {
  return {"standard", "uniform", grid, R"(["standard","standard"])", "baseline", grid};
}
CellLabels Uniform(const std::string& grid = "{}") {
  return {"mlp", "uniform", grid, R"(["mlp","mlp"])", "mlp/uniform", grid};
}
CellLabels Even() {
  return {"mlp", "even", "{}", R"(["mlp","standard"])", "mlp/even", "{}", "verdict", true};
}

std::string Printed(const std::vector<RunResult>& runs, const std::string& metric = "val_loss") {
  return ToTerminal(NarrowListSheet(
      {.sweep = "trial", .metric = metric, .findings = Judge(GroupIntoCells(runs), metric)}));
}

TEST(Summarize, MatchesTheTabulatedQuantiles) {
  for (const auto& [count, quantile] : {std::pair(2, 12.706204736), std::pair(3, 4.302652730),
                                        std::pair(10, 2.262157163), std::pair(31, 2.042272456)}) {
    // One value of `count` among zeros has a mean and a standard error of 1.
    std::vector<double> values(count);
    values[0] = count;
    const Summary summary = Summarize(values);
    EXPECT_NEAR(*summary.mean, 1, 1e-12);
    EXPECT_NEAR(summary.interval->low, 1 - quantile, 1e-8);
    EXPECT_NEAR(summary.interval->high, 1 + quantile, 1e-8);
  }
}

TEST(Summarize, KeepsASmallSpreadAroundALargeMean) {
  const Summary summary = Summarize(std::vector{1e9 + 1, 1e9 + 2, 1e9 + 3});
  EXPECT_NEAR(summary.interval->high - *summary.mean, 4.302652730 / std::sqrt(3), 1e-6);
}

TEST(Summarize, ClaimsNoMoreThanTheValuesGive) {
  EXPECT_FALSE(Summarize({}).mean);
  EXPECT_EQ(Summarize(std::vector{3.5}).mean, 3.5);
  EXPECT_FALSE(Summarize(std::vector{3.5}).interval);
  EXPECT_EQ(Summarize(std::vector{0.1, 0.1, 0.1}).interval->low, 0.1);
}

TEST(GroupIntoCells, KeepsGridPointsApartWithEachBaselineFirst) {
  const std::string high = R"({"train.lr":0.003})";
  const std::string low = R"({"train.lr":0.001})";
  const std::vector<RunResult> runs = {{Uniform(high), 0, "succeeded", 1},
                                       {Uniform(low), 0, "succeeded", 2},
                                       {Baseline(high), 0, "succeeded", 3},
                                       {Baseline(low), 0, "succeeded", 4}};
  std::vector<double> means;
  for (const Cell& cell : GroupIntoCells(runs)) means.push_back(*cell.summary.mean);
  EXPECT_THAT(means, ElementsAre(3, 1, 4, 2));
  EXPECT_THAT(Printed(runs), HasSubstr("\ntrain.lr=0.003\nstandard  uniform"));
}

TEST(GroupIntoCells, CountsEverySeedThatTheMeanLeavesOut) {
  const Cell cell = GroupIntoCells({{Even(), 0, "succeeded", 4},
                                    {Even(), 1, "diverged", 0.5},
                                    {Even(), 2, "diverged"},
                                    {Even(), 3, "succeeded", std::nan("")},
                                    {Even(), 4, "succeeded", kInfinite},
                                    {Even(), 5, "failed"},
                                    {Even(), 6, "cancelled"},
                                    {Even(), 7, "running"},
                                    {Even(), 8, "running", 6}})
                        .at(0);
  EXPECT_EQ(cell.summary.mean, 5);  // Seed 8 has been trained, and is being evaluated.
  EXPECT_THAT(cell.diverged, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(cell.missing, ElementsAre(5, 6, 7));
}

TEST(ListSheet, ShowsAFinishedSweepWithoutCaveats) {
  EXPECT_EQ(Printed({{Even(), 0, "succeeded", 3.6},
                     {Baseline(), 0, "succeeded", 3.8},
                     {Even(), 1, "succeeded", 3.62},
                     {Baseline(), 1, "succeeded", 3.81}}),
            R"(trial: val_loss (nats a token; lower is better)

variant   placement  layers  n       mean ±95%        diff ±95%  adj. p  verdict
standard  uniform    SS      2  3.8050 ±0.0635                           baseline
mlp       even       .S      2  3.6100 ±0.1271  -0.1950 ±0.0635   0.016  better

diff: from the baseline of the same seed; adj. p: its paired t test, Holm-adjusted over 1 cell
layers, first to last: S is standard attention, . is the variant
)");
}

TEST(ListSheet, DisclosesWhatIsLeftOut) {
  EXPECT_EQ(Printed({{Baseline(), 0, "succeeded", 3.8},
                     {Uniform(), 0, "diverged", kInfinite},
                     {Even(), 0, "succeeded", 3.6},
                     {Even(), 1, "queued"}}),
            R"(trial: val_loss (nats a token; lower is better)

variant   placement  layers  n  diverged  missing    mean     diff  adj. p  verdict
standard  uniform    SS      1                     3.8000                   baseline
mlp       uniform    ..      0         1                -        -       -  unresolved: diverged
mlp       even       .S      1                  1  3.6000  -0.2000       -  unresolved: one seed

one seed gives no interval and no test
diverged seeds are in no mean or difference, so their side can lose, but not win or draw
missing seeds have not finished, and may change a verdict: ablate status says why
layers, first to last: S is standard attention, . is the variant
)");
}

TEST(ListSheet, TellsAMetricThatACellLacksFromMissingSeeds) {
  EXPECT_THAT(Printed({{Baseline(), 0, "succeeded", 3}, {Uniform(), 0, "queued"}}, "val_loss_skip"),
              HasSubstr("not measured\n"));
}

// Sweeps of six cells whose true difference from the baseline is known. A seed moves all of its
// runs together, and by far more than their own noise.
struct Simulation {
  static constexpr int kSweeps = 4000;
  static constexpr int kCells = 6;
  static constexpr double kMargin = 1;

  double mean_coverage = 0;
  double difference_coverage = 0;
  std::map<Verdict, double> sweeps_with;  // The share in which some cell has it; kWorse is either.

  Simulation(int seeds, double difference) {
    std::mt19937 random(seeds);
    std::normal_distribution<double> normal;
    const auto covers = [](const Summary& summary, double truth) {
      return summary.interval->low <= truth && truth <= summary.interval->high ? 1.0 : 0.0;
    };
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      std::vector<RunResult> runs;
      for (int seed = 0; seed < seeds; ++seed) {
        const double shared = normal(random);
        for (int cell = 0; cell <= kCells; ++cell) {
          runs.push_back({{.arm = cell == 0 ? "baseline" : std::to_string(cell)},
                          static_cast<uint64_t>(seed),
                          "succeeded",
                          shared + (cell == 0 ? 0 : difference) + 0.1 * normal(random)});
        }
      }
      const double margin = difference == 0 ? 0 : kMargin;
      const std::vector<Finding> findings = Judge(GroupIntoCells(runs), "val_loss", margin);
      mean_coverage += covers(findings[1].cell.summary, difference) / kSweeps;
      difference_coverage += covers(findings[1].test.difference, difference) / kSweeps;
      std::set<Verdict> seen;
      for (const Finding& finding : findings) {
        seen.insert(finding.verdict == Verdict::kBetter ? Verdict::kWorse : finding.verdict);
      }
      for (const Verdict verdict : seen) sweeps_with[verdict] += 1.0 / kSweeps;
    }
  }
};

const double kMonteCarloError = 3 * std::sqrt(0.05 * 0.95 / Simulation::kSweeps);

TEST(Judge, CoversAndErrsAsOftenAsItClaims) {
  for (const int seeds : {2, 3, 8}) {
    Simulation none(seeds, 0);
    Simulation at_margin(seeds, Simulation::kMargin);  // The hardest case that is not equivalent.
    const double false_difference = none.sweeps_with[Verdict::kWorse];
    const double false_equivalence = at_margin.sweeps_with[Verdict::kEquivalent];
    std::cout << seeds << " seeds: coverage " << none.mean_coverage << " and "
              << none.difference_coverage << ", family-wise error " << false_difference << " and "
              << false_equivalence << '\n';
    EXPECT_NEAR(none.mean_coverage, 0.95, kMonteCarloError);
    EXPECT_NEAR(none.difference_coverage, 0.95, kMonteCarloError);
    for (const double error : {false_difference, false_equivalence}) {
      EXPECT_LE(error, 0.05 + kMonteCarloError);
      EXPECT_GE(error, 0.025);  // Or a judge that never decides would pass.
    }
  }
}

}  // namespace
}  // namespace ablate
