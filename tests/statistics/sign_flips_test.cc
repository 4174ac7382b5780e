// The sign-flip test, and how often it errs. docs/statistics.md has figures that this prints.

#include "common/study/statistics/sign_flips.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <random>
#include <utility>

#include "tests/statistics/tuned_sweep.h"

namespace ablate {
namespace {

const std::string kRecall = "mqar.acc";

// Of 4,000 answers. A seed learns the task with this chance, and else guesses among four values.
double DrawAccuracy(double chance_to_learn, std::mt19937& random) {
  std::normal_distribution<double> normal;
  const double share = std::bernoulli_distribution(chance_to_learn)(random)
                           ? 1 - 0.005 * std::abs(normal(random))
                           : 0.25 + 0.007 * normal(random);
  return std::round(4000 * share) / 4000;
}

std::vector<Pair> DrawPairs(int count, double own, double others, std::mt19937& random) {
  std::vector<Pair> pairs(count);
  for (Pair& pair : pairs) pair = {DrawAccuracy(own, random), DrawAccuracy(others, random)};
  return pairs;
}

TEST(SignFlips, CountWhatFlippingEverySignInTurnGives) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    // Tenths tie often, and only up to rounding.
    std::vector<int> tenths(2 + trial % 10);
    std::vector<Pair> pairs;
    int observed = 0;
    for (int& difference : tenths) {
      const int baseline = static_cast<int>(random() % 4) + 2;
      difference = static_cast<int>(random() % 6) - 2;
      observed += difference;
      pairs.push_back({(baseline + difference) / 10.0, baseline / 10.0});
    }
    int as_extreme = 0;
    for (unsigned signs = 0; signs < 1U << tenths.size(); ++signs) {
      int sum = 0;
      for (size_t i = 0; i < tenths.size(); ++i) sum += (signs >> i & 1) ? -tenths[i] : tenths[i];
      as_extreme += std::abs(sum) >= std::abs(observed) ? 1 : 0;
    }
    EXPECT_EQ(TestBySignFlips(pairs).p, std::ldexp(as_extreme, -static_cast<int>(tenths.size())));
  }
}

TEST(SignFlips, TheIntervalHasWhatTheTestDoesNotReject) {
  std::mt19937 random(2);
  int intervals = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const int count = 3 + trial % 12;
    const auto looks = trial % 5 < 2 ? std::optional(LookRange{3, 14}) : std::nullopt;
    const std::vector<Pair> pairs = DrawPairs(count, 0.2, 0.9, random);
    const auto rejects = [&](double difference) {
      std::vector<Pair> moved = pairs;
      for (Pair& pair : moved) pair.baseline += difference;
      return *TestBySignFlips(moved, 0, looks).p < kAlpha;
    };
    const std::optional<Interval> interval = SignFlipInterval(pairs, looks);
    ASSERT_EQ(interval.has_value(), count >= FewestSignFlipPairs(kAlpha, looks));
    EXPECT_EQ(rejects(5), interval.has_value());
    if (!interval) continue;
    ++intervals;
    EXPECT_EQ(rejects(0), interval->low > 0 || interval->high < 0);
    EXPECT_TRUE(rejects(interval->low - 1e-8) && rejects(interval->high + 1e-8));
    EXPECT_FALSE(rejects(interval->low) || rejects(interval->high));
  }
  EXPECT_GT(intervals, 200);
}

// With differences of one size it is the sign test, whose p value is a binomial tail.
TEST(SignFlips, TakeAnyNumberOfPairs) {
  for (const auto& [count, below] : {std::pair(28, 8), {29, 8}, {100, 40}, {1000, 470}}) {
    std::vector<Pair> pairs(count, {0.75, 0.5});
    std::fill_n(pairs.begin(), below, Pair{0.25, 0.5});
    double p = 0;
    for (int k = 0; k <= below; ++k) {
      p += 2 * std::exp(std::lgamma(count + 1) - std::lgamma(k + 1) - std::lgamma(count - k + 1) -
                        count * std::log(2));
    }
    EXPECT_NEAR(*TestBySignFlips(pairs).p, p, count <= kMaxCountedPairs ? 1e-12 : 0.005) << count;
  }
  EXPECT_LT(*TestBySignFlips(std::vector<Pair>(200, {1, 0.25})).p, 1e-8);
}

TEST(SignFlips, PassWithTheFewestSeedsAndNotWithFewer) {
  const auto verdict = [](int arms, int seeds, const Looks* looks) {
    std::vector<RunResult> runs;
    for (int arm = 0; arm <= arms; ++arm) {
      for (int seed = 0; seed < seeds; ++seed) {
        runs.push_back({LabelsOfCell(arm), static_cast<uint64_t>(seed), "succeeded",
                        arm == 0 ? 1 : 0.25 + 0.001 * seed});
      }
    }
    if (looks == nullptr) return Judge(GroupIntoCells(runs), kRecall).back();
    std::vector<Finding> findings = JudgeAtLook(GroupIntoCells(runs), kRecall, 0, *looks);
    AddDetails(findings, 0, looks);
    return findings.back();
  };
  for (const auto& [arms, fixed] : {std::pair(1, 6), {2, 7}, {3, 7}, {4, 8}, {12, 9}, {13, 10}}) {
    for (const Looks* looks : {static_cast<const Looks*>(nullptr), &Looks::Between(3, 12)}) {
      const int seeds = fixed + (looks == nullptr ? 0 : 1);
      EXPECT_EQ(FewestSeeds(kRecall, arms, looks), seeds);
      EXPECT_EQ(verdict(arms, seeds, looks).verdict, Verdict::kWorse);
      EXPECT_EQ(verdict(arms, seeds - 1, looks).reason, Reason::kTooFewSeeds);
      EXPECT_EQ(verdict(arms, seeds - 1, looks).seeds_needed, seeds);
    }
  }
}

constexpr int kProbeSweeps = 2000;

double MostErrors(int sweeps = kProbeSweeps) {
  return kAlpha + 3 * std::sqrt(kAlpha * (1 - kAlpha) / sweeps);
}

struct ProbeStudy {
  size_t arms = 3;  // Beside the baseline.
  int seeds = 0;
  int least_seeds = 0;  // If they are adaptive.
  bool is_tuned = false;
  double chance_to_learn = 0.5;
  double arms_chance = chance_to_learn;
  std::string metric = kRecall;
};

// The share of sweeps in which some arm is called better or worse.
double ShareWithAVerdict(const ProbeStudy& study, int sweeps = kProbeSweeps) {
  Design design;
  if (study.least_seeds > 0) design.seed_rule = {study.least_seeds, study.seeds, 0, study.metric};
  if (study.is_tuned) design.tuning.emplace(TenfoldRates()).metric = study.metric;
  std::mt19937 random(study.seeds);
  const auto accuracy = [&](size_t arm, int power, uint64_t /*seed*/) {
    if (std::abs(power + 2) > 1) return 0.0;  // Luck chooses among the listed rates.
    return DrawAccuracy(arm == 0 ? study.chance_to_learn : study.arms_chance, random);
  };
  double share = 0;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    std::vector<RunResult> runs;
    if (study.is_tuned) runs = ListTunedRuns(study.arms + 1, study.seeds, accuracy);
    for (size_t arm = 0; arm <= study.arms && !study.is_tuned; ++arm) {
      for (uint64_t seed = 0; std::cmp_less(seed, study.seeds); ++seed) {
        runs.push_back({LabelsOfCell(arm), seed, "succeeded", accuracy(arm, -2, seed)});
      }
    }
    const Replayed replayed(runs, design);
    const std::vector<Finding> findings = Conclude(
        design, replayed.course, Measured(replayed.course.runs, replayed.results, study.metric),
        study.metric, 0, {});
    const bool is_called = std::ranges::any_of(findings, [](const Finding& finding) {
      return finding.verdict == Verdict::kBetter || finding.verdict == Verdict::kWorse;
    });
    share += is_called ? 1.0 / sweeps : 0;
  }
  std::cout << std::format("{}, {} arms, seeds {} to {}, tuned {}, chances {} and {}: {:.1f}%\n",
                           study.metric, study.arms, study.least_seeds, study.seeds, study.is_tuned,
                           study.chance_to_learn, study.arms_chance, 100 * share);
  return share;
}

TEST(ProbeSimulation, TheTTestErrsWhereTheSignFlipTestDoesNot) {
  EXPECT_GT(ShareWithAVerdict({.seeds = 3, .metric = "task.acc"}), MostErrors());
  EXPECT_EQ(ShareWithAVerdict({.seeds = 3}), 0);
}

TEST(ProbeSimulation, FalseVerdictsKeepTheirRate) {
  for (const ProbeStudy& study : {ProbeStudy{.seeds = 7},
                                  {.seeds = 12},
                                  {.seeds = 12, .chance_to_learn = 0.9},
                                  {.arms = 1, .seeds = 12},
                                  {.seeds = 12, .least_seeds = 3},
                                  {.seeds = 12, .least_seeds = 3, .chance_to_learn = 0.9},
                                  {.arms = 1, .seeds = 16, .least_seeds = 3},
                                  {.seeds = 7, .is_tuned = true},
                                  {.seeds = 12, .least_seeds = 3, .is_tuned = true}}) {
    const int sweeps =
        study.is_tuned ? kProbeSweeps / 4 : kProbeSweeps;  // Those are slow to replay.
    const double share = ShareWithAVerdict(study, sweeps);
    EXPECT_LE(share, MostErrors(sweeps));
    EXPECT_GE(share, 0.01);  // Or a judge that never decides would pass.
  }
}

TEST(ProbeSimulation, AnArmThatRarelyLearnsIsFound) {
  ProbeStudy study = {.arms = 1, .seeds = 12, .chance_to_learn = 0.9, .arms_chance = 0.1};
  EXPECT_GE(ShareWithAVerdict(study, 500), 0.9);
  study.least_seeds = 3;
  EXPECT_GE(ShareWithAVerdict(study, 500), 0.8);
}

// The baseline always scores 1. The arm scores 0 on a few seeds and else 1, which is the hardest
// case if that puts it on the margin. Each sweep is looked at after every seed.
TEST(ProbeSimulation, FalseEquivalenceKeepsItsRateThoughFailuresAreRare) {
  constexpr int kSeeds = 12;
  const auto share_of_draws = [](double failures, double margin) {
    std::mt19937 random(3);
    double share = 0;
    for (int sweep = 0; sweep < kProbeSweeps; ++sweep) {
      std::vector<Pair> pairs;
      bool has_passed = false;
      while (pairs.size() < kSeeds && !has_passed) {
        pairs.push_back({std::bernoulli_distribution(failures)(random) ? 0.0 : 1.0, 1});
        if (pairs.size() < 2) continue;
        has_passed = *TestBySignFlips(pairs, margin, LookRange{2, kSeeds}).p_equivalence < kAlpha;
      }
      share += has_passed ? 1.0 / kProbeSweeps : 0;
    }
    std::cout << std::format("failures {}, margin {}: equivalent in {:.1f}%\n", failures, margin,
                             100 * share);
    return share;
  };
  EXPECT_EQ(share_of_draws(0.1, 0.02), 0);
  EXPECT_LE(share_of_draws(0.25, 0.25), MostErrors());
  EXPECT_GE(share_of_draws(0.01, 0.25), 0.8);
}

}  // namespace
}  // namespace ablate
