// Adaptive seeds through the real scheduler and database. What the statistics decide is tested with
// them; here it is that nothing but the results has a say.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "server/coordinator/ledger.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

constexpr std::string_view kFirstLook = "mlp|3;nonapprox|3;standard|3";
constexpr std::string_view kWholeCourse = "mlp|3;nonapprox|6;standard|6";

// `mlp` is clearly worse than the baseline, and `nonapprox` is as often better as worse. A run's id
// is its variant and its seed.
double LossOf(const std::string& run) {
  const int seed = run.back() - '0';
  const double noise = seed % 2 == 0 ? 0.1 : -0.1;
  if (run.starts_with("mlp")) return 4 + noise / 100;
  return run.starts_with("nonapprox") ? 3 + noise : 3;
}

class AdaptiveSeedsTest : public ::testing::Test {
 protected:
  AdaptiveSeedsTest() { Restart(); }

  void Restart() {
    ledger_.reset();
    ledger_.emplace(folder_, SchedulerPolicy{.lease = std::chrono::hours(1)});
    Apply(WorkerPolled{{"w", "1"}, CpuSlots(4)});
  }

  void Apply(const Input& input) {
    ledger_->Apply(input);
    ledger_->Commit();
  }

  SweepDefined Submit(const std::string& sweep, const std::optional<SeedRule>& rule,
                      const std::vector<std::string>& evaluations = {}) {
    std::vector<RunDefinition> runs;
    for (int seed = 0; seed < 6; ++seed) {
      for (const std::string variant : {"standard", "mlp", "nonapprox"}) {
        RunSpec spec = SmallSpec(seed, "data");
        spec.model.layer_mixers = {variant, variant};
        runs.push_back(DefineRun(
            std::make_shared<CellLabels>(UsualLabels(variant, "uniform", "{}", spec)), spec, {}));
        runs.back().id = variant + std::to_string(seed);
        runs.back().evaluations = Suite(evaluations);
      }
    }
    const SweepDefined counts = ledger_->Submit(sweep, 0, runs, {.seed_rule = rule});
    ledger_->Commit();
    return counts;
  }
  SweepDefined Submit() { return Submit("s", SeedRule{.min = 3, .max = 6}); }

  std::vector<std::string> Running() {
    std::vector<std::string> ids;
    for (const RankId& id : ledger_->scheduler().RanksOf({"w", "1"})) ids.push_back(id.run);
    return ids;
  }

  // Does what the run's attempt was told to, without a commit.
  void Conclude(const std::string& id, Outcome outcome = Outcome::kSucceeded) {
    const Attempt attempt = *ledger_->scheduler().FindRun(id)->attempt;
    const RankId rank{id, attempt.number, 0};
    if (attempt.stop || outcome != Outcome::kSucceeded) {
      ledger_->Apply(RankFinished{rank, {attempt.stop ? Outcome::kInterrupted : outcome}});
    } else if (attempt.evaluations.empty()) {
      ledger_->Apply(RankFinished{rank, {outcome, 300, {{"val_loss", LossOf(id)}}, "model-1"}});
    } else {
      // By this score, the two variants change places.
      const std::string other = id.starts_with("mlp")         ? "nonapprox"
                                : id.starts_with("nonapprox") ? "mlp"
                                                              : "standard";
      const Metrics score = {{"piqa.acc", LossOf(other + id.back()) / 10}};
      ledger_->Apply(RankEvaluated{rank, {attempt.evaluations.digests().front(), {score}}});
    }
  }

  // Until nothing runs but `spared`.
  void Work(const std::string& spared = "") {
    for (std::vector<std::string> ids; ids = Running(), std::erase(ids, spared), !ids.empty();) {
      Conclude(ids.front());
      ledger_->Commit();
    }
  }

  std::string Ask(const std::string& sql) { return Sql(folder_.path(), sql); }
  std::string Seeds() {
    return Ask("SELECT variant, count(*) FROM runs WHERE sweep = 's' GROUP BY variant");
  }
  std::string Unfinished() {
    return Ask("SELECT run, state FROM runs WHERE state != 'succeeded' ORDER BY position");
  }
  v1::SweepStatus StatusOfSweep() { return ledger_->CollectStatus("s", 0).status.sweeps(0); }
  Ledger& ledger() { return *ledger_; }

 private:
  test::TemporaryDirectory dir_;
  Folder folder_{dir_.path()};
  std::optional<Ledger> ledger_;
};

TEST_F(AdaptiveSeedsTest, ACancelledArmGetsNoMoreSeedsEvenAfterARestart) {
  Submit();
  Work("mlp2");
  Apply(SteerSweep{Steering::kCancel, "s", "nonapprox/uniform"});
  Restart();
  Work();
  EXPECT_EQ(Unfinished(), "nonapprox3|cancelled");
  EXPECT_EQ(Ask("SELECT count(*) FROM attempts WHERE run = 'nonapprox3'"), "0");
  Submit();
  Work();
  EXPECT_EQ(Seeds(), kWholeCourse);
  EXPECT_EQ(Unfinished(), "");
}

TEST_F(AdaptiveSeedsTest, APausedArmsNextSeedsWaitForItEvenAfterARestart) {
  Submit();
  Work("mlp2");
  Apply(SteerSweep{Steering::kPause, "s", "nonapprox/uniform"});
  Restart();
  Work();
  EXPECT_EQ(Unfinished(), "nonapprox3|paused");
  Apply(SteerSweep{Steering::kResume, "s"});
  Restart();
  Work();
  EXPECT_EQ(Seeds(), kWholeCourse);
  EXPECT_EQ(Unfinished(), "");
}

TEST_F(AdaptiveSeedsTest, TheNextSeedsAreStoredWithTheResultThatCallsForThem) {
  const SweepDefined counts = Submit();
  EXPECT_EQ(std::pair(counts.added, counts.in_reserve), std::pair(9L, 9L));
  Work("mlp2");
  EXPECT_EQ(Seeds(), kFirstLook);
  Conclude("mlp2");
  EXPECT_EQ(Unfinished(), "mlp2|running");
  ledger().Commit();
  EXPECT_EQ(Unfinished(), "standard3|running;nonapprox3|running");
  EXPECT_EQ(StatusOfSweep().runs_in_reserve(), 7);
  EXPECT_EQ(StatusOfSweep().steps_total(), 11 * 300);
  Work();
  EXPECT_EQ(Seeds(), kWholeCourse);
  EXPECT_EQ(Ask("SELECT runs_in_reserve FROM sweeps; SELECT count(*) FROM attempts"), "3;15");
}

TEST_F(AdaptiveSeedsTest, ALookThatWasNotStoredIsTakenAgain) {
  Submit();
  Work("mlp2");
  Conclude("mlp2");
  ledger().RollBack("the disk is full");
  Apply(WorkerPolled{{"w", "1"}, CpuSlots(4)});
  EXPECT_EQ(StatusOfSweep().runs_in_reserve(), 9);
  Work();
  EXPECT_EQ(Seeds(), kWholeCourse);
}

TEST_F(AdaptiveSeedsTest, SubmittingAgainDisturbsNoRun) {
  Submit();
  Work("nonapprox4");
  const SweepDefined counts = Submit();
  EXPECT_EQ(std::tuple(counts.reused, counts.added, counts.dropped, counts.in_reserve),
            std::tuple(13, 0, 0, 5));
  EXPECT_FALSE(ledger().scheduler().FindRun("nonapprox4")->attempt->stop);
}

TEST_F(AdaptiveSeedsTest, CachedResultsCountOnlyOnceTheyAreAskedForAndAreKeptUntilThen) {
  Submit("all", std::nullopt);
  Work();
  EXPECT_EQ(Submit().reused, 15);
  EXPECT_EQ(Seeds(), kWholeCourse);
  EXPECT_EQ(Unfinished(), "");

  Apply(RemoveSweep{"all"});
  const auto wanted = [&] {
    return std::ranges::count(ledger().store().ListRuns(), true, &KnownRun::wanted);
  };
  EXPECT_EQ(wanted(), 18);
  Apply(RemoveSweep{"s"});
  EXPECT_EQ(wanted(), 0);
}

TEST_F(AdaptiveSeedsTest, TheMetricMayComeFromAnEvaluation) {
  Submit("s", SeedRule{.min = 3, .max = 6, .metric = "piqa.acc"}, {"task"});
  Work();
  EXPECT_EQ(Seeds(), "mlp|6;nonapprox|3;standard|6");
  EXPECT_EQ(Ask("SELECT sum(evaluated) FROM runs"), "15");
}

TEST_F(AdaptiveSeedsTest, APausedSweepTakesItsLookAndACancelledOneWaitsToBeSubmitted) {
  const auto succeed_all_the_same = [&](const std::string& id) {
    Apply(RankFinished{{id, 1, 0}, {Outcome::kSucceeded, 300, {{"val_loss", LossOf(id)}}}});
  };
  Submit();
  Work("mlp2");
  Apply(SteerSweep{Steering::kPause, "s"});
  succeed_all_the_same("mlp2");
  EXPECT_EQ(Unfinished(), "standard3|paused;nonapprox3|paused");

  Apply(SteerSweep{Steering::kResume, "s"});
  Work("standard3");
  Apply(SteerSweep{Steering::kCancel, "s"});
  succeed_all_the_same("standard3");
  EXPECT_EQ(Unfinished(), "");
  EXPECT_EQ(Submit().added, 2);
}

TEST_F(AdaptiveSeedsTest, AFailedRunStopsItsCellUntilItIsRetried) {
  Submit();
  Work("nonapprox1");
  Conclude("nonapprox1", Outcome::kRefused);
  ledger().Commit();
  EXPECT_EQ(Seeds(), kFirstLook);
  Apply(SteerSweep{Steering::kRetry, "s"});
  Work();
  EXPECT_EQ(Seeds(), kWholeCourse);
}

class AdaptiveSeedsInDisorderTest : public AdaptiveSeedsTest,
                                    public ::testing::WithParamInterface<int> {};

TEST_P(AdaptiveSeedsInDisorderTest, TheCourseIsTheSame) {
  std::mt19937 random(GetParam());
  Submit();
  for (std::vector<std::string> ids; ids = Running(), !ids.empty();) {
    const std::string& id = ids[random() % ids.size()];
    switch (random() % 14) {
      case 0:
        Restart();
        break;
      case 1:
        Submit();
        break;
      case 2:
        Apply(SteerSweep{Steering::kPause, "s"});
        Conclude(id);
        Apply(SteerSweep{Steering::kResume, "s"});
        break;
      case 3:
        Apply(SteerSweep{Steering::kCancel, "s"});
        Conclude(id);
        Submit();
        break;
      case 4:
        Conclude(id, Outcome::kRefused);
        ledger().Commit();
        Apply(SteerSweep{Steering::kRetry, "s"});
        break;
      case 5:  // Another sweep gets ahead of it.
        Submit("all", std::nullopt);
        Conclude(id);
        Conclude(Running().back());
        Apply(RemoveSweep{"all"});
        break;
      case 6:
        Apply(ForgetRuns{{"mlp3", "nonapprox4", "standard5"}});
        break;
      default:
        Conclude(id);
        ledger().Commit();
    }
    EXPECT_EQ(std::to_string(StatusOfSweep().runs_in_reserve()),
              Ask("SELECT 18 - count(*) FROM runs"));
  }
  EXPECT_EQ(Seeds(), kWholeCourse);
  EXPECT_EQ(Unfinished(), "");
}

INSTANTIATE_TEST_SUITE_P(Seeded, AdaptiveSeedsInDisorderTest, ::testing::Range(0, 12));

}  // namespace
}  // namespace ablate::server
