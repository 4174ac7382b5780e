// How often tuned verdicts err. docs/statistics.md has figures that this prints.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <random>

#include "tests/statistics/tuned_sweep.h"

namespace ablate {
namespace {

constexpr int kSweepsInCase = 2000;
constexpr size_t kArms = 4;  // With the baseline.
const double kChanceExcess = 3 * std::sqrt(kAlpha * (1 - kAlpha) / kSweepsInCase);

// Shares of sweeps in which some arm is called better or worse.
struct Calls {
  double falsely = 0;  // Than the baseline, at the values that were chosen.
  double tuned = 0;
  double shared = 0;  // Without tuning, at 1e-2 for all.
};

// `curve` is an arm's true loss at a power of ten. A seed moves all of its runs together, and a
// pair's difference has the standard deviation 0.01.
Calls Simulate(std::string_view name, const std::function<double(size_t, int)>& curve,
               const std::optional<SeedRule>& rule = std::nullopt) {
  const Design design = {.seed_rule = rule, .tuning = TenfoldRates()};
  const auto is_called = [](const Finding& finding) {
    return finding.verdict == Verdict::kBetter || finding.verdict == Verdict::kWorse;
  };
  const auto truth = [&](const std::vector<Finding>& findings, size_t arm) {
    const double rate = TunedValue(findings[arm].cell.labels, *design.tuning);
    return curve(arm, static_cast<int>(std::lround(std::log10(rate))));
  };
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  Calls calls;
  for (int sweep = 0; sweep < kSweepsInCase; ++sweep) {
    std::map<uint64_t, double> of_seed;
    std::vector<RunResult> runs =
        ListTunedRuns(kArms, rule ? rule->max : 3, [&](size_t arm, int power, uint64_t seed) {
          if (!of_seed.contains(seed)) of_seed[seed] = 0.05 * normal(random);
          return curve(arm, power) + of_seed[seed] + 0.01 / std::sqrt(2) * normal(random);
        });
    const std::vector<Finding> findings = Replayed(runs, design).Findings();
    bool is_wrong = false;
    for (size_t arm = 1; arm < kArms; ++arm) {
      const double difference = truth(findings, arm) - truth(findings, 0);
      is_wrong |= (findings[arm].verdict == Verdict::kBetter && difference >= 0) ||
                  (findings[arm].verdict == Verdict::kWorse && difference <= 0);
    }
    std::erase_if(runs, [](const RunResult& run) {
      return run.labels.stage == kTuneStage || run.labels.tuned != R"({"train.lr":0.01})";
    });
    const std::vector<Finding> untuned = Replayed(runs, {rule}).Findings();
    calls.falsely += is_wrong ? 1.0 / kSweepsInCase : 0;
    calls.tuned += std::ranges::any_of(findings, is_called) ? 1.0 / kSweepsInCase : 0;
    calls.shared += std::ranges::any_of(untuned, is_called) ? 1.0 / kSweepsInCase : 0;
  }
  std::cout << std::format("{}: false {:.1f}%; called different {:.1f}% tuned, {:.1f}% shared\n",
                           name, 100 * calls.falsely, 100 * calls.tuned, 100 * calls.shared);
  EXPECT_LE(calls.falsely, kAlpha + kChanceExcess);
  return calls;
}

// The hardest case: the listed values are equally good, so luck alone chooses among them, and every
// difference at the chosen values is 0.
TEST(TunedSimulation, VerdictsAtTheChosenValuesKeepTheirErrorRate) {
  const auto plateau = [](size_t /*arm*/, int power) { return std::abs(power + 2) > 1 ? 1. : 0.; };
  EXPECT_NEAR(Simulate("plateau", plateau).falsely, kAlpha, kChanceExcess);
  // A judge that never decides would err less.
  EXPECT_GE(Simulate("plateau, adaptive", plateau, SeedRule{.min = 3, .max = 8}).falsely, 0.02);
}

// One step from its best costs an arm 0.1. The baseline is best at the shared rate.
TEST(TunedSimulation, ArmsThatAreEqualAtTheirBestAreRarelyCalledDifferent) {
  const auto best_at = [](const std::vector<double>& powers) {
    return [powers](size_t arm, int power) { return 0.1 * std::pow(power - powers[arm], 2); };
  };
  const Calls listed = Simulate("best values tried", best_at({-2, -3, -1, 0}));
  EXPECT_NEAR(listed.tuned, kAlpha, kChanceExcess);
  EXPECT_GE(listed.shared, 0.95);
  const Calls between = Simulate("best values between", best_at({-2, -2.75, -1.5, -0.75}));
  EXPECT_LT(between.tuned, between.shared / 2);
}

}  // namespace
}  // namespace ablate
