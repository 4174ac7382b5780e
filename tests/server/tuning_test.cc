// Tuning through the real scheduler and database. What it decides is tested with the statistics.

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "server/coordinator/ledger.h"
#include "tests/server/support.h"
#include "tests/statistics/tuned_sweep.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

// Arm 1 is best one step beyond the list, and clearly worse. Arm 2 is as often better as worse.
double TunedLoss(size_t arm, int power, uint64_t seed) {
  const double swing = seed % 2 == 0 ? 0.001 : -0.001;
  return 3 + std::abs(power - (arm == 1 ? 0 : -2)) + (arm == 1 ? 1 : 0) + (arm == 0 ? 0 : swing);
}

constexpr std::string_view kTunedCourse =
    R"(1|10|3|{"train.lr":1};2|6|5|{"train.lr":0.01};baseline|6|5|{"train.lr":0.01})";

class TuningTest : public ::testing::TestWithParam<int> {
 protected:
  TuningTest() {
    Reopen();
    Define();
  }

  void Reopen() {
    ledger_.reset();
    ledger_.emplace(folder_, SchedulerPolicy{.lease = std::chrono::hours(1)});
    Commit(WorkerPolled{kWorker, CpuSlots(4)});
  }

  void Define() {
    std::vector<RunDefinition> runs;
    for (const RunResult& run : ListTunedRuns(3, 5, TunedLoss)) {
      RunDefinition& defined = runs.emplace_back(
          DefineRun(std::make_shared<CellLabels>(run.labels), SmallSpec(run.seed, "d"), {}));
      defined.id = "r" + std::to_string(runs.size());
      losses_[defined.id] = *run.value;
    }
    ledger_->Submit("s", 0, runs,
                    {.seed_rule = SeedRule{.min = 3, .max = 5}, .tuning = TenfoldRates()});
    ledger_->Commit();
  }

  void Commit(const Input& input) {
    ledger_->Apply(input);
    ledger_->Commit();
  }

  std::vector<RankId> Ranks() { return ledger_->scheduler().RanksOf(kWorker); }

  void Succeed(const RankId& rank) {
    Commit(RankFinished{rank, {Outcome::kSucceeded, 300, {{"val_loss", losses_.at(rank.run)}}}});
  }

  // Each arm's trials, its runs for verdicts, and their value.
  std::string Taken() {
    return Sql(folder_.path(), R"(
        SELECT arm, sum(stage = 'tune'), sum(stage = 'verdict'),
               group_concat(DISTINCT CASE stage WHEN 'verdict' THEN tuned END)
        FROM runs GROUP BY arm)");
  }

 private:
  inline static const WorkerId kWorker = {"w", "1"};

  test::TemporaryDirectory dir_;
  Folder folder_{dir_.path()};
  std::optional<Ledger> ledger_;
  std::map<std::string, double> losses_;
};

TEST_F(TuningTest, AFailedOrCancelledTrialStopsItsArmUntilItHasAResult) {
  EXPECT_EQ(Taken(), "1|6|0|NULL;2|6|0|NULL;baseline|6|0|NULL");
  const std::string trial_of_arm_one = "r90";  // At 1e-3.
  const auto work = [&](const std::function<void(const RankId&)>& lose) {
    while (!Ranks().empty()) {
      const RankId rank = Ranks().front();
      lose&& rank.run == trial_of_arm_one ? lose(rank) : Succeed(rank);
    }
    return Taken();
  };
  const std::string stopped =
      R"(1|6|0|NULL;2|6|5|{"train.lr":0.01};baseline|6|5|{"train.lr":0.01})";
  EXPECT_EQ(work([&](const RankId& rank) { Commit(RankFinished{rank, {Outcome::kRefused}}); }),
            stopped);
  Commit(SteerSweep{Steering::kRetry, "s"});
  EXPECT_EQ(work([&](const RankId& rank) {
              Commit(SteerRun{Steering::kCancel, rank.run});
              Commit(RankFinished{rank, {Outcome::kInterrupted}});
            }),
            stopped);
  Define();
  EXPECT_EQ(work({}), kTunedCourse);
}

TEST_P(TuningTest, NeitherOrderNorRestartsNorResubmissionsChangeTheCourse) {
  std::mt19937 random(GetParam());
  for (std::vector<RankId> ranks; ranks = Ranks(), !ranks.empty();) {
    Succeed(ranks[random() % ranks.size()]);
    if (random() % 5 == 0) Reopen();
    if (random() % 12 == 0) Define();
  }
  EXPECT_EQ(Taken(), kTunedCourse);
}

INSTANTIATE_TEST_SUITE_P(Seeded, TuningTest, ::testing::Range(0, 4));

}  // namespace
}  // namespace ablate::server
