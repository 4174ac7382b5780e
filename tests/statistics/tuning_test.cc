#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <set>
#include <tuple>

#include "common/base/error.h"
#include "tests/statistics/tuned_sweep.h"

namespace ablate {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const Design kTuned = {.tuning = TenfoldRates()};
const Design kTunedAndAdaptive = {.seed_rule = SeedRule{.min = 3, .max = 6},
                                  .tuning = TenfoldRates()};

// Each arm is best at its power of ten, where arm 1 is clearly better than the baseline and every
// further arm is as often better as worse.
std::vector<RunResult> BestAt(const std::vector<int>& powers, uint64_t seeds = 3) {
  return ListTunedRuns(powers.size(), seeds, [&](size_t arm, int power, uint64_t seed) {
    const double swing = seed % 2 == 0 ? 0.001 : -0.001;
    return std::abs(power - powers[arm]) + (arm == 1 ? 2 : 3) + (arm == 0 ? 0 : swing);
  });
}

std::vector<double> TriedOf(const TunedChoice& choice) {
  std::vector<double> values;
  values.reserve(choice.tried.size());
  for (const TriedValue& tried : choice.tried) values.push_back(tried.value);
  return values;
}

void EndTrial(std::vector<RunResult>& runs, size_t arm, double rate, const std::string& state) {
  RunResult& trial = *std::ranges::find_if(runs, [&](const RunResult& run) {
    return run.labels.arm == LabelsOfCell(arm).arm && run.seed == kFirstTrialSeed &&
           TunedValue(run.labels, *kTuned.tuning) == rate;
  });
  trial.state = state;
  trial.value.reset();
}

TEST(TuningOf, GoesThreeStepsOutwardByEachEndsRatioWithinTheRange) {
  const auto any = [](double /*value*/) { return true; };
  EXPECT_THAT(TenfoldRates().values, ElementsAre(1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100));
  const Tuning uneven = TuningOf("k", {0.8, 0.1, 0.4, 0.4}, false, [](double v) { return v < 2; });
  EXPECT_THAT(uneven.values, ElementsAre(0.0015625, 0.00625, 0.025, 0.1, 0.4, 0.8, 1.6));
  EXPECT_EQ(std::pair(uneven.first, uneven.last), std::pair(3, 5));
  EXPECT_THAT(TuningOf("k", {1e-3, 3e-3}, false, any).values[2], DoubleNear(1e-3 / 3, 1e-14));
  EXPECT_THAT(TuningOf("k", {2, 3}, true, any).values, ElementsAre(1, 2, 3, 5, 7, 10));
  EXPECT_THAT(TuningOf("k", {1e-300, 1e300}, false, any).values, ElementsAre(1e-300, 1e300));
  EXPECT_THROW(TuningOf("k", {1, 1}, false, any), BadInput);
  EXPECT_THROW(TuningOf("k", {0, 1}, false, any), BadInput);
}

TEST(Tuning, StartsWithTheListedTrialsAlone) {
  std::vector<RunResult> runs = BestAt({-2, -2});
  for (RunResult& run : runs) run = {run.labels, run.seed, "queued"};
  const Replayed sweep(runs, kTunedAndAdaptive);
  EXPECT_EQ(std::ranges::count(sweep.wanted, true), 2 * 3 * 2);
  EXPECT_THAT(TriedOf(sweep.course.choices[1]), ElementsAre(1e-3, 1e-2, 0.1));
  EXPECT_EQ(sweep.Findings()[1].reason, Reason::kTuning);
  EXPECT_THAT(sweep.Findings()[1].cell.missing, ElementsAre());
}

TEST(Tuning, JudgesEachArmAtItsOwnBestAndGoesOutwardForIt) {
  const Replayed sweep(BestAt({-2, 1, -4}), kTuned);
  const std::vector<TunedChoice>& choices = sweep.course.choices;
  EXPECT_THAT(TriedOf(choices[0]), ElementsAre(1e-3, 1e-2, 0.1));
  EXPECT_THAT(TriedOf(choices[1]), ElementsAre(1e-3, 1e-2, 0.1, 1, 10, 100));
  EXPECT_THAT(TriedOf(choices[2]), ElementsAre(1e-5, 1e-4, 1e-3, 1e-2, 0.1));
  EXPECT_EQ(std::ranges::count(sweep.wanted, true), (3 + 6 + 5) * 2 + 3 * 3);
  const std::vector<Finding> findings = sweep.Findings();
  ASSERT_EQ(findings.size(), 3);
  EXPECT_EQ(findings[1].cell.labels.tuned, R"({"train.lr":10})");
  EXPECT_EQ(findings[1].cell.labels, choices[1].cell);
  EXPECT_EQ(findings[1].verdict, Verdict::kBetter);
  EXPECT_NEAR(*findings[1].test.difference.mean, -1, 0.001);
  EXPECT_EQ(findings[2].reason, Reason::kSeedNoise);
}

TEST(Tuning, RowsKeepTheSweepsOrderWhicheverArmSettlesFirst) {
  std::vector<RunResult> runs = BestAt({-2, 1, -2});
  std::ranges::stable_partition(runs, [](const RunResult& run) {
    return run.labels.arm != "1" || run.labels.stage == kTuneStage;
  });
  const std::vector<Finding> findings = Replayed(runs, kTuned).Findings();
  ASSERT_EQ(findings.size(), 3);
  EXPECT_EQ(findings[1].cell.labels.arm, "1");
  EXPECT_EQ(findings[2].cell.labels.arm, "2");
}

TEST(Tuning, TrialsAloneChooseAndAreInNoVerdict) {
  const auto loss = [](size_t /*arm*/, int power, uint64_t seed) {
    return seed >= kFirstTrialSeed ? std::abs(power + 2.0) : 10.0 + power;
  };
  const Cell cell = Replayed(ListTunedRuns(1, 3, loss), kTuned).Findings()[0].cell;
  EXPECT_EQ(cell.summary.mean, 8);
  EXPECT_EQ(cell.summary.count, 3);
}

TEST(Tuning, ABestThatStaysAtTheEdgeGivesNoVerdictAndGetsNoMoreSeeds) {
  for (const int power : {-6, 2}) {
    const std::vector<Finding> own = Replayed(BestAt({-2, power}), kTuned).Findings();
    EXPECT_LT(*own[1].p_adjusted, kAlpha);
    EXPECT_EQ(std::pair(own[1].verdict, own[1].reason),
              std::pair(Verdict::kUnresolved, Reason::kAtEdge));
    const std::vector<Finding> base =
        Replayed(BestAt({power, -2, -2}, 6), kTunedAndAdaptive).Findings();
    EXPECT_EQ(base[0].verdict, Verdict::kBaseline);
    EXPECT_EQ(base[1].reason, Reason::kBaselineAtEdge);
    EXPECT_EQ(base[2].cell.values.size(), 3);
  }
}

TEST(Tuning, AValueWithADivergedTrialIsTheWorst) {
  std::vector<RunResult> runs = BestAt({-2, -1});
  EndTrial(runs, 1, 0.1, "diverged");
  EXPECT_EQ(Replayed(runs, kTuned).course.choices[1].chosen, 1e-2);

  const auto stable_below = [](size_t /*arm*/, int power, uint64_t /*seed*/) {
    return power > -5 ? std::numeric_limits<double>::quiet_NaN() : -power;
  };
  const TunedChoice choice = Replayed(ListTunedRuns(1, 1, stable_below), kTuned).course.choices[0];
  EXPECT_EQ(choice.chosen, 1e-5);
  EXPECT_EQ(choice.doubt, Doubt::kNone);
}

TEST(Tuning, AKeyThatChangesNothingIsNotAtTheEdge) {
  const auto flat = [](size_t /*arm*/, int /*power*/, uint64_t /*seed*/) { return 3.0; };
  const TunedChoice choice = Replayed(ListTunedRuns(1, 1, flat), kTuned).course.choices[0];
  EXPECT_EQ(choice.chosen, 1e-2);
  EXPECT_EQ(choice.tried.size(), 3);
}

TEST(Tuning, ALostTrialStopsItsArmAloneWhichStaysInTheFamily) {
  const double undisturbed =
      *Replayed(BestAt({-2, -2, -2, -2}, 6), kTunedAndAdaptive).Findings()[1].p_adjusted;
  for (const std::string state : {"failed", "cancelled", "succeeded"}) {
    std::vector<RunResult> runs = BestAt({-2, -2, -2, -2}, 6);
    EndTrial(runs, 2, 1e-3, state);
    const std::vector<Finding> findings = Replayed(runs, kTunedAndAdaptive).Findings();
    EXPECT_EQ(findings[1].p_adjusted, undisturbed);
    EXPECT_EQ(findings[2].reason, Reason::kTuningStopped);
    EXPECT_EQ(findings[3].cell.values.size(), 6);

    EndTrial(runs, 0, 1e-3, state);
    EXPECT_EQ(Replayed(runs, kTunedAndAdaptive).Findings()[3].reason, Reason::kNoPairs);
  }
}

TEST(Tuning, AnArmThatIsNotTunedIsJudgedBesideTheOthers) {
  std::vector<RunResult> runs = BestAt({-2, -2});
  std::erase_if(runs, [](const RunResult& run) { return run.labels.is_baseline(); });
  for (uint64_t seed = 0; seed < 3; ++seed) runs.push_back({LabelsOfCell(0), seed, "succeeded", 3});
  EXPECT_EQ(Replayed(runs, kTuned).Findings()[1].verdict, Verdict::kBetter);
}

// Runs end one at a time in any order, some results are there before they are wanted, and some runs
// diverge or fail. Each call starts from nothing, as after a restart.
TEST(Tuning, WithAdaptiveSeedsTheCourseDependsOnTheResultsAlone) {
  const auto outcomes = [](const std::vector<RunResult>& runs) {
    std::map<CellLabels, std::tuple<Verdict, Reason, std::optional<double>>> all;
    for (const Finding& finding : Replayed(runs, kTunedAndAdaptive).Findings()) {
      all[finding.cell.labels] = {finding.verdict, finding.reason, finding.p_adjusted};
    }
    return all;
  };
  std::set<Reason> reasons;
  for (unsigned trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    std::mt19937 random(trial);
    std::normal_distribution<double> noise(0, 0.02);
    const std::vector<int> best = {-2, -1, static_cast<int>(random() % 9) - 6};
    std::vector<RunResult> truth = ListTunedRuns(3, 6, [&](size_t arm, int power, uint64_t) {
      return 0.1 * std::abs(power - best[arm]) + 0.08 * static_cast<double>(arm) + noise(random);
    });
    for (RunResult& run : truth) {
      if (random() % 40 == 0) run = {run.labels, run.seed, trial % 2 == 0 ? "diverged" : "failed"};
    }
    std::vector<RunResult> known = truth;
    for (RunResult& run : known) {
      if (random() % 4 != 0) run = {run.labels, run.seed, "queued"};
    }

    std::vector<bool> wanted(known.size());
    std::vector<RunResult> listed;
    while (true) {
      const std::vector<bool> now = Replayed(known, kTunedAndAdaptive).wanted;
      std::vector<size_t> under_way;
      listed.clear();
      for (size_t i = 0; i < known.size(); ++i) {
        ASSERT_TRUE(now[i] || !wanted[i]) << "a run is no longer wanted";
        if (now[i]) listed.push_back(known[i]);
        if (now[i] && known[i].state == "queued") under_way.push_back(i);
      }
      wanted = now;
      // A table sees only the runs that were taken up.
      ASSERT_EQ(outcomes(listed), outcomes(known));
      if (under_way.empty()) break;
      for (const size_t next : under_way) {
        if (random() % 2 == 0) known[next] = truth[next];
      }
    }
    ASSERT_EQ(wanted, Replayed(truth, kTunedAndAdaptive).wanted);
    for (const auto& [labels, outcome] : outcomes(listed)) reasons.insert(std::get<1>(outcome));
  }
  EXPECT_THAT(reasons, ::testing::IsSupersetOf({Reason::kAtEdge, Reason::kTuningStopped}));
  EXPECT_FALSE(reasons.contains(Reason::kTuning)) << "a sweep has ended while it waits";
}

TEST(CheckDesign, RefusesTuningThatDoesNotFitTheRuns) {
  std::vector<CellLabels> cells;
  for (const RunResult& run : BestAt({-2, -2})) cells.push_back(run.labels);
  const auto refuses = [&](const Design& design, const std::string& cause) {
    EXPECT_THAT([&] { CheckDesign(design, cells); }, ThrowsMessage<BadInput>(HasSubstr(cause)));
  };
  EXPECT_NO_THROW(CheckDesign(kTunedAndAdaptive, cells));
  EXPECT_EQ(ParseDesign(Serialize(kTunedAndAdaptive)), kTunedAndAdaptive);
  refuses({}, "has no tuning");
  refuses({.tuning = Tuning{"train.lr", {1, 2}, 0, 2}}, "rising values");
  refuses({.tuning = Tuning{"train.lr", {2, 1}, 0, 1}}, "rising values");
  refuses({.tuning = Tuning{"train.clip", {1, 2}, 0, 1}}, "a number for train.clip");
  refuses({.tuning = Tuning{"train.lr", {1, 2}, 0, 1, "chance"}}, "no value can be best");
  std::erase_if(cells, [](const CellLabels& c) { return c.stage == kTuneStage && c.arm == "1"; });
  refuses(kTuned, "1 has no trial");
}

}  // namespace
}  // namespace ablate
