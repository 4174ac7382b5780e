#include "client/render/progress.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

#include "ablate/v1/sweep_service.pb.h"
#include "client/render/text.h"
#include "tests/support/messages.h"

namespace ablate {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

v1::SweepStatus Training(int64_t steps_done) {
  static const auto example = test::MessageFrom<v1::SweepStatus>(R"(
      name: "hybrids" steps_total: 4000
      runs_by_state [{key: "succeeded" value: 1}, {key: "running" value: 1}, {key: "queued" value: 2}]
      runs {variant: "nonapprox" placement: "even" grid: "{}" seed: 2 state: "running" step: 12
            steps: 1000 train_loss: 4.5678 tokens_per_second: 9000})");
  v1::SweepStatus sweep = example;
  sweep.set_steps_done(steps_done);
  return sweep;
}

TEST(DurationLabel, ShowsTheTwoLargestUnits) {
  EXPECT_EQ(DurationLabel(Seconds(45.2)), "45s");
  EXPECT_EQ(DurationLabel(Seconds(59.7)), "1m 00s");
  EXPECT_EQ(DurationLabel(Seconds(7800)), "2h 10m");
  EXPECT_EQ(DurationLabel(Seconds(273'600)), "3d 4h");
}

TEST(TimeLeft, CountsNeitherReusedStepsNorTheWaitBeforeTheFirst) {
  TimeLeft time_left;
  EXPECT_FALSE(time_left.Update(Training(1000), Seconds(0)));
  EXPECT_FALSE(time_left.Update(Training(1000), Seconds(500)));
  EXPECT_FALSE(time_left.Update(Training(1010), Seconds(501)));
  EXPECT_EQ(time_left.Update(Training(1100), Seconds(510)), Seconds(290));
}

TEST(TimeLeft, DoesNotTakeAnEarlyEndForSpeed) {
  TimeLeft time_left;
  time_left.Update(Training(0), Seconds(0));
  v1::SweepStatus sweep = Training(1000);
  (*sweep.mutable_runs_by_state())["diverged"] = 1;
  EXPECT_FALSE(time_left.Update(sweep, Seconds(10)));
  sweep.set_steps_done(1100);
  EXPECT_EQ(time_left.Update(sweep, Seconds(20)), Seconds(290));
}

TEST(TimeLeft, FollowsAChangeOfSpeed) {
  TimeLeft time_left;
  for (int second = 0; second <= 1000; ++second) {
    time_left.Update(Training(second), Seconds(second));
  }
  for (int second = 1; second < 700; ++second) {
    time_left.Update(Training(1000 + 2 * second), Seconds(1000 + second));
  }
  EXPECT_EQ(time_left.Update(Training(2400), Seconds(1700)), Seconds(800));
}

TEST(ProgressLines, ShowsABarCountsAndRunningRuns) {
  EXPECT_THAT(ProgressLines(Training(2000), Seconds(185), {.columns = 80, .rows = 24}),
              ElementsAre("hybrids  [###############---------------]  50%, 3m 05s left",
                          "1 succeeded, 1 running, 2 queued",
                          "  nonapprox even seed 2    12/1000  loss 4.568  9000 tokens/s"));
}

TEST(ProgressLines, KeepsTheTimeLeftAndTheStepInASmallWindow) {
  for (size_t columns = 18; columns <= 80; ++columns) {
    const auto lines = ProgressLines(Training(2000), Seconds(185), {columns, 24});
    EXPECT_THAT(lines.at(0), HasSubstr("50%, 3m 05s left"));
    EXPECT_THAT(lines.at(2), HasSubstr("12/1000"));
    EXPECT_LT(DisplayWidth(lines.at(0)), columns);
    EXPECT_LT(DisplayWidth(lines.at(2)), columns);
  }
  EXPECT_EQ(ProgressLines(Training(0), {}, {.columns = 80, .rows = 3}).size(), 2);
  EXPECT_EQ(ProgressLines(Training(0), {}, {.columns = 1, .rows = 1}).size(), 1);
}

TEST(ProgressLines, ShowsRanksAndRunsThatCannotStartWhileOthersRun) {
  v1::SweepStatus sweep = Training(2000);
  sweep.mutable_runs(0)->set_ranks(4);
  sweep.mutable_runs(0)->set_tokens_per_second(169'927);
  *sweep.add_runs() = test::MessageFrom<v1::RunStatus>(
      "state: 'queued' reason: 'it needs 8 GPUs' infeasible: true");
  const auto lines = ProgressLines(sweep, {}, {.columns = 100, .rows = 24});
  EXPECT_EQ(lines.at(2), "  at least 1 run cannot start: it needs 8 GPUs");
  EXPECT_EQ(lines.at(3),
            "  nonapprox even seed 2, 4 ranks    12/1000  loss 4.568  170000 tokens/s");

  *sweep.add_runs() =
      test::MessageFrom<v1::RunStatus>("state: 'queued' reason: 'every slot is busy'");
  EXPECT_EQ(InfeasibleRuns(sweep), "1 run cannot start: it needs 8 GPUs");
}

double Smoothed(SpeedSmoother& smoother, double speed, double seconds, int attempt = 1) {
  v1::SweepStatus sweep = Training(0);
  sweep.mutable_runs(0)->set_attempts(attempt);
  sweep.mutable_runs(0)->set_tokens_per_second(speed);
  smoother.Smooth(sweep, Seconds(seconds));
  return sweep.runs(0).tokens_per_second();
}

TEST(SpeedSmoother, StaysNearTheMeanOfAJumpingSpeedAndFollowsALastingChange) {
  SpeedSmoother smoother;
  EXPECT_EQ(Smoothed(smoother, 100, 0), 100);
  for (int tick = 1; tick <= 100; ++tick) {
    const double shown = Smoothed(smoother, tick % 2 == 0 ? 5000 : 15'000, tick * 0.25);
    if (tick >= 12) {
      EXPECT_NEAR(shown, 10'000, 500) << tick;
    }
  }
  for (int second = 26; second < 90; ++second) Smoothed(smoother, 2000, second);
  EXPECT_NEAR(Smoothed(smoother, 2000, 90), 2000, 20);
}

TEST(SpeedSmoother, StartsAnewWithEachAttemptAndPassesOverInfinity) {
  SpeedSmoother smoother;
  for (int second = 0; second < 20; ++second) Smoothed(smoother, 9000, second);
  EXPECT_EQ(Smoothed(smoother, 300, 20, 2), 300);
  Smoothed(smoother, std::numeric_limits<double>::infinity(), 21, 2);
  EXPECT_EQ(Smoothed(smoother, 300, 22, 2), 300);
}

TEST(ProgressLog, SaysWhyNothingRuns) {
  const auto sweep = test::MessageFrom<v1::SweepStatus>(R"(
      name: "idle" runs_by_state {key: "queued" value: 1} steps_total: 10
      runs {state: "queued" reason: "no worker"})");
  EXPECT_EQ(ProgressLog().Update(sweep, {}, Seconds(0)), "idle: 0%; 1 queued (no worker)");
}

TEST(ProgressLog, StaysSparseOverAWeekAndStillReportsNews) {
  constexpr int kWeek = 7 * 86'400;
  ProgressLog log;
  v1::SweepStatus sweep = Training(0);
  int lines = 0;
  for (int second = 0; second < kWeek; second += 30) {
    lines += log.Update(sweep, {}, Seconds(second)).has_value();
  }
  EXPECT_GT(lines, 20);
  EXPECT_LT(lines, 100);

  log = ProgressLog();
  log.Update(sweep, {}, Seconds(0));
  EXPECT_FALSE(log.Update(sweep, {}, Seconds(15)));
  (*sweep.mutable_runs_by_state())["failed"] = 1;
  EXPECT_THAT(log.Update(sweep, {}, Seconds(16)).value_or(""), HasSubstr("1 failed"));
}

}  // namespace
}  // namespace ablate
