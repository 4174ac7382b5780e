// How often a ladder shows a trend that is not there. docs/statistics.md has figures that this
// prints.

#include "common/study/statistics/trends.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <iostream>
#include <random>

#include "tests/statistics/drawn_sweep.h"

namespace ablate {
namespace {

constexpr std::array kDecades = {12.0, 12.9, 14.1};

struct LadderStudy {
  size_t arms = 3;  // Beside the baseline.
  int seeds = 3;
  int least_seeds = 0;  // If they are adaptive.
  double slope = 0;
  bool is_probe = false;
};

struct TrendShares {
  double with_trend = 0;  // Of sweeps, in which some arm has one.
  double covered = 0;     // Of slopes, whose interval has the true one.
};

// An arm is worse by 0.02 times its number, and by the slope. A seed moves all of its runs, and
// each arm at all rungs. The rest of the noise shrinks up the ladder. A probe's runs learn or do
// not.
std::vector<RunResult> DrawLadder(const LadderStudy& study, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::vector<RunResult> runs;
  for (int seed = 0; seed < study.seeds; ++seed) {
    const double shared = 0.05 * normal(random);
    for (size_t arm = 0; arm <= study.arms; ++arm) {
      const double own = 0.02 * static_cast<double>(arm) + 0.01 * normal(random);
      for (size_t rung = 0; rung < kDecades.size(); ++rung) {
        CellLabels labels = LabelsOfCell(arm);
        labels.grid = labels.rung = labels.point = std::format(R"({{"size":{}}})", rung);
        const double height = kDecades[rung] - kDecades[0];
        const double noise = 0.01 * normal(random) / (1 + height);
        const double value = study.is_probe ? (normal(random) > 0 ? 0.98 : 0.25) + noise
                                            : 4 - 0.4 * height + shared + own + noise +
                                                  (arm > 0) * study.slope * height;
        runs.push_back({labels, static_cast<uint64_t>(seed), "succeeded", value});
      }
    }
  }
  return runs;
}

TrendShares SimulateLadders(const LadderStudy& study, int sweeps) {
  const std::string metric = study.is_probe ? "mqar.acc" : "val_loss";
  Design design;
  if (study.least_seeds > 0) design.seed_rule = {study.least_seeds, study.seeds};
  const Looks* looks = design.seed_rule ? &Looks::Between(study.least_seeds, study.seeds) : nullptr;
  std::mt19937 random(study.seeds);
  TrendShares shares;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const std::vector<Finding> findings = Replayed(DrawLadder(study, random), design).Findings();
    std::vector<std::optional<double>> flops;
    flops.reserve(findings.size());
    for (size_t i = 0; i < findings.size(); ++i) {
      flops.emplace_back(std::pow(10, kDecades.at(i / (study.arms + 1))));
    }
    const std::vector<Scaling> scalings = JudgeTrends(findings, flops, metric, looks);
    EXPECT_EQ(scalings.size(), study.arms);
    const auto open = std::ranges::count(scalings, Trend::kUnresolved, &Scaling::trend);
    shares.with_trend += open < std::ssize(scalings) ? 1.0 / sweeps : 0;
    for (const Scaling& scaling : scalings) {
      const Interval& interval = *scaling.test.difference.interval;
      if (study.slope < interval.low || study.slope > interval.high) continue;
      shares.covered += 1.0 / sweeps / static_cast<double>(study.arms);
    }
  }
  std::cout << std::format(
      "{}, {} arms, seeds {} to {}, slope {}: a trend in {:.1f}%, coverage {:.1f}%\n", metric,
      study.arms, study.least_seeds, study.seeds, study.slope, 100 * shares.with_trend,
      100 * shares.covered);
  return shares;
}

TEST(LadderSimulation, FalseTrendsKeepTheirRate) {
  constexpr int kSweeps = 2000;
  const double error = 3 * std::sqrt(kAlpha * (1 - kAlpha) / kSweeps);
  for (const LadderStudy& study : {LadderStudy{.arms = 1}, {.seeds = 3}, {.seeds = 8}}) {
    const TrendShares shares = SimulateLadders(study, kSweeps);
    EXPECT_NEAR(shares.with_trend, kAlpha, error);
    EXPECT_NEAR(shares.covered, 1 - kAlpha, error);
  }
  for (const LadderStudy& study :
       {LadderStudy{.seeds = 8, .least_seeds = 3}, {.seeds = 8, .is_probe = true}}) {
    const TrendShares shares = SimulateLadders(study, kSweeps);
    EXPECT_LE(shares.with_trend, kAlpha + error);
    EXPECT_GE(shares.with_trend, 0.005);  // Or a judge that never decides would pass.
  }
}

TEST(LadderSimulation, ATrueTrendIsFound) {
  const TrendShares shares = SimulateLadders({.arms = 1, .seeds = 5, .slope = 0.02}, 500);
  EXPECT_GE(shares.with_trend, 0.9);
  EXPECT_NEAR(shares.covered, 1 - kAlpha, 0.03);
}

}  // namespace
}  // namespace ablate
