#include <string>
#include <vector>

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

// A run's arm is the first letter of its id.
class ArmsTest : public SchedulerTest {
 protected:
  static std::vector<SweepSubmitted::Wanted> RunsOf(const Names& ids) {
    std::vector<SweepSubmitted::Wanted> runs;
    runs.reserve(ids.size());
    for (const std::string& id : ids) runs.push_back({.id = id, .steps = 100, .arm = {id[0]}});
    return runs;
  }

  void Define(const std::string& sweep, const Names& ids) {
    Apply(SweepSubmitted{sweep, RunsOf(ids)});
  }

  Effects Steer(Steering action, const std::string& arm = "", const std::string& sweep = "s") {
    return Apply(SteerSweep{action, sweep, arm});
  }

  std::string States() {
    std::string text;
    for (const server::Run* run : scheduler().RunsStartingWith("", SIZE_MAX)) {
      text += std::format("{}{} {}", text.empty() ? "" : ", ", run->id, StateName(run->state));
    }
    return text;
  }
};

TEST_F(ArmsTest, CancellingOneSparesTheOtherArmsAndWhatAnotherSweepWants) {
  Poll("w", CpuSlots(1));
  Define("s", {"a0", "a1", "b0"});
  Define("other", {"a1"});
  Steer(Steering::kCancel, "a");
  EXPECT_EQ(States(), "a0 cancelled, a1 queued, b0 queued");
  EXPECT_THAT(Stopping(), ElementsAre("a0"));
  EXPECT_THAT(Steer(Steering::kCancel, "a"), IsEmpty());
  Steer(Steering::kResume);
  Steer(Steering::kResume, "a");
  Steer(Steering::kCancel, "", "other");
  EXPECT_EQ(States(), "a0 cancelled, a1 cancelled, b0 queued");
  Define("s", {"a0", "a1", "b0"});
  EXPECT_EQ(States(), "a0 running, a1 queued, b0 queued");
}

TEST_F(ArmsTest, ARunIsPausedOnceEverySweepThatWantsItHasPausedIt) {
  Define("s", {"a0", "a1", "b0"});
  Define("other", {"a1"});
  Steer(Steering::kPause, "a");
  EXPECT_EQ(States(), "a0 paused, a1 queued, b0 queued");
  Steer(Steering::kPause, "", "other");
  EXPECT_EQ(States(), "a0 paused, a1 paused, b0 queued");
  Steer(Steering::kResume);
  EXPECT_EQ(States(), "a0 queued, a1 queued, b0 queued");
}

TEST_F(ArmsTest, LaterRunsAreAsTheirArmIs) {
  Define("other", {"c1"});
  Define("s", {"a0", "b0", "c0"});
  Steer(Steering::kPause);
  Steer(Steering::kResume, "a");
  Steer(Steering::kCancel, "c");
  Apply(SweepExtended{"s", RunsOf({"a1", "b1", "c1", "c2", "d0"})});
  EXPECT_EQ(States(),
            "a0 queued, a1 queued, b0 paused, b1 paused, c0 cancelled, c1 queued, c2 cancelled, "
            "d0 paused");
  Apply(RemoveSweep{"other"});
  EXPECT_EQ(State("c1"), RunState::kCancelled);
}

TEST_F(ArmsTest, ARunOfTwoArmsGoesOnWhileEitherWantsIt) {
  Apply(SweepSubmitted{
      "s", {{.id = "a0", .steps = 100, .arm = "a"}, {.id = "a0", .steps = 100, .arm = "b"}}});
  Steer(Steering::kCancel, "a");
  EXPECT_EQ(States(), "a0 queued");
  Steer(Steering::kPause, "b");
  EXPECT_EQ(States(), "a0 paused");
  Steer(Steering::kResume, "b");
  Poll("w", CpuSlots(2));
  EXPECT_EQ(States(), "a0 running");
  Steer(Steering::kCancel, "b");
  EXPECT_EQ(States(), "a0 cancelled");
}

TEST_F(ArmsTest, OnlyTheNamedArmIsRetried) {
  Poll("w", CpuSlots(3));
  Define("s", {"a0", "b0", "c0"});
  for (const char* id : {"a0", "b0", "c0"}) Finish(id, Outcome::kRefused);
  Steer(Steering::kRetry, "a");
  EXPECT_EQ(States(), "a0 running, b0 failed, c0 failed");
  Steer(Steering::kPause, "b");
  Steer(Steering::kCancel, "c");
  Steer(Steering::kRetry);
  EXPECT_EQ(States(), "a0 running, b0 paused, c0 failed");
}

TEST_F(SchedulerTest, AnAttemptGetsEveryKeyOfTheLatestSubmission) {
  Submit("s", {"a"}, {.eval_every = 7});
  Poll("w", CpuSlots(1));
  EXPECT_EQ(Used("a").eval_every, 7);
  Submit("s", {"a"}, {.eval_every = 9});
  Finish("a", Outcome::kInterrupted);
  EXPECT_EQ(Used("a").eval_every, 9);
}

}  // namespace
}  // namespace ablate::server
