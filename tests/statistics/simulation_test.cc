// What adaptive seeds cost and how often they err. docs/statistics.md has figures that this
// prints.

#include <gtest/gtest.h>

#include <algorithm>
#include <format>
#include <iostream>

#include "tests/statistics/drawn_sweep.h"

namespace ablate {
namespace {

const SeedRule kRule = {.min = 3, .max = 12, .margin = 0.02};

double MonteCarloError(int sweeps) { return 3 * std::sqrt(kAlpha * (1 - kAlpha) / sweeps); }

// Means over sweeps. The findings are those of a baseline and then of `differences`.
struct Tally {
  double runs = 0;
  double resolved = 0;
  double false_difference = 0;  // A `better` or `worse` that is not so, anywhere in the table.
  double false_equivalence = 0;
  double coverage = 0;  // Of the differences' intervals.

  void Add(const std::vector<Finding>& findings, const std::vector<double>& differences,
           int sweeps) {
    const double share = 1.0 / sweeps;
    bool wrong_side = false;
    bool wrong_draw = false;
    runs += share * static_cast<double>(findings[0].cell.values.size());
    for (size_t i = 0; i < differences.size(); ++i) {
      const Finding& finding = findings[i + 1];
      const double truth = differences[i];
      runs += share * static_cast<double>(finding.cell.values.size());
      resolved += finding.verdict == Verdict::kUnresolved ? 0 : share;
      wrong_side |= (finding.verdict == Verdict::kBetter && truth >= 0) ||
                    (finding.verdict == Verdict::kWorse && truth <= 0);
      wrong_draw |= finding.verdict == Verdict::kEquivalent && std::abs(truth) >= kRule.margin;
      const Interval& interval = *finding.test.difference.interval;
      if (interval.low <= truth && truth <= interval.high) {
        coverage += share / static_cast<double>(differences.size());
      }
    }
    false_difference += wrong_side ? share : 0;
    false_equivalence += wrong_draw ? share : 0;
  }
};

// Adaptive seeds, and the smallest fixed design that resolves as many cells of the same sweeps.
struct Contest {
  Tally adaptive;
  Tally fixed;
  int fixed_seeds = kRule.max;

  Contest(std::string_view name, const std::vector<double>& differences, double noise, int sweeps) {
    std::mt19937 random(1);
    std::vector<std::vector<RunResult>> drawn;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      const auto& runs = drawn.emplace_back(DrawSweep(differences, noise, kRule.max, random));
      adaptive.Add(Replayed(runs, {kRule}).Findings(), differences, sweeps);
    }
    const auto with_seeds = [&](int seeds) {
      Tally tally;
      for (const std::vector<RunResult>& runs : drawn) {
        const auto end = runs.begin() + seeds * (std::ssize(differences) + 1);
        tally.Add(Judge(GroupIntoCells({runs.begin(), end}), kRule.metric, kRule.margin),
                  differences, sweeps);
      }
      return tally;
    };
    fixed = with_seeds(fixed_seeds);
    Tally fewer = with_seeds(fixed_seeds - 1);
    while (fixed_seeds > 2 && fewer.resolved >= adaptive.resolved - 1e-9) {
      fixed = fewer;
      fewer = with_seeds(--fixed_seeds - 1);
    }
    std::cout << std::format(
        "{}: adaptive resolves {:.2f} of {} in {:.1f} runs, with errors {:.1f}% and {:.1f}%; {} "
        "seeds resolve {:.2f} (one fewer {:.2f}) in {:.0f} runs; ratio {:.2f}\n",
        name, adaptive.resolved, differences.size(), adaptive.runs, 100 * adaptive.false_difference,
        100 * adaptive.false_equivalence, fixed_seeds, fixed.resolved, fewer.resolved, fixed.runs,
        adaptive.runs / fixed.runs);
    EXPECT_GE(fixed.resolved, adaptive.resolved - 1e-9);
    EXPECT_LE(adaptive.false_difference, kAlpha + MonteCarloError(sweeps));
    EXPECT_LE(adaptive.false_equivalence, kAlpha + MonteCarloError(sweeps));
  }
};

// Six variants in three placements: thirteen clear cells, three close ones and two true nulls.
const std::vector<double> kAblation = {0.9,  0.8, 0.6,  0.5,  0.5,  0.4,  0.35, 0.3, 0.2,
                                       0.15, 0.1, 0.08, 0.05, 0.03, 0.02, 0.01, 0,   0};

TEST(Simulation, AnAblationTakesAtMostHalfTheRunsOfAFixedDesign) {
  const Contest contest("ablation", kAblation, 0.01, 2000);
  EXPECT_LE(contest.adaptive.runs, contest.fixed.runs / 2);
}

TEST(Simulation, OtherMixesSaveLessButStillSave) {
  for (const Contest& contest :
       {Contest("noisier", kAblation, 0.02, 300), Contest("quieter", kAblation, 0.005, 300),
        Contest("close", {0.1, 0.04, 0.03, 0.02, 0.015, 0.01, 0, 0}, 0.01, 300)}) {
    EXPECT_LT(contest.adaptive.runs, contest.fixed.runs);
  }
}

// The hardest cases: every cell is a true null, or lies on the margin. With this much noise nothing
// but an error stops a cell early.
TEST(Simulation, TheErrorRatesHoldUnderRepeatedLooks) {
  constexpr int kSweeps = 3000;
  struct Case {
    size_t cells;
    double difference;
    double noise;
  };
  for (const auto& [cells, difference, noise] :
       {Case{1, 0, 1}, Case{6, 0, 1}, Case{1, kRule.margin, 0.02}, Case{6, kRule.margin, 0.02}}) {
    const std::vector<double> differences(cells, difference);
    std::mt19937 random(cells);
    Tally tally;
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      const std::vector<RunResult> runs = DrawSweep(differences, noise, kRule.max, random);
      tally.Add(Replayed(runs, {kRule}).Findings(), differences, kSweeps);
    }
    const double error = difference == 0 ? tally.false_difference : tally.false_equivalence;
    std::cout << std::format("{} cells at {}: family-wise error {:.1f}%, coverage {:.1f}%\n", cells,
                             difference, 100 * error, 100 * tally.coverage);
    EXPECT_LE(error, kAlpha + MonteCarloError(kSweeps));
    EXPECT_GE(error, 0.02);  // Or a judge that never decides would pass.
    EXPECT_GE(tally.coverage, 1 - kAlpha - MonteCarloError(kSweeps));
  }
}

}  // namespace
}  // namespace ablate
