#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

class EvaluationTest : public SchedulerTest {
 protected:
  void Ask(const std::string& sweep, const Names& evaluations, int priority = 0) {
    Submit(sweep, {"r"}, {}, priority, evaluations);
  }

  void Evaluate(const std::string& digest) { Apply(RankEvaluated{Current("r"), {digest}}); }
  Names Due() { return AttemptOf("r").evaluations.digests(); }

  RunState SeenBy(const std::string& sweep) {
    return StateFor(Get("r"), scheduler().sweeps().at(sweep).suites.at(0));
  }
};

TEST_F(EvaluationTest, AGangIsEvaluatedInOneSlotWithWhatWasAddedWhileItTrained) {
  Poll("w", CpuSlots(3));
  Submit("s", {"r"}, {.ranks = 3}, 0, {"a"});
  Submit("s", {"r"}, {.ranks = 3}, 0, {"a", "b"});
  Listen("r");
  EXPECT_THAT(Stopping(), IsEmpty());
  Finish("r");
  EXPECT_THAT(Due(), ElementsAre("a", "b"));
  EXPECT_EQ(scheduler().pool().free_slots(), 2);
  Evaluate("b");
  EXPECT_EQ(SeenBy("s"), RunState::kRunning);
  Evaluate("a");
  EXPECT_EQ(SeenBy("s"), RunState::kSucceeded);
  EXPECT_EQ(scheduler().pool().free_slots(), 3);
  EXPECT_EQ(Get("r").training_attempts(), 1);
}

TEST_F(EvaluationTest, ADivergedRunHasNothingToEvaluate) {
  Poll("w", CpuSlots(1));
  Ask("s", {"a"});
  Finish("r", Outcome::kDiverged);
  Ask("s", {"a", "b"});
  EXPECT_EQ(SeenBy("s"), RunState::kDiverged);
  EXPECT_THAT(started(), ElementsAre("r"));
}

TEST_F(EvaluationTest, AFailureConcernsOnlyTheSweepThatAskedAndItsRetryDoesTheRest) {
  Poll("w", CpuSlots(1));
  Ask("good", {"a"});
  Ask("bad", {"a", "b"});
  Finish("r");
  Evaluate("a");
  Finish("r", Outcome::kOutOfMemory);
  EXPECT_EQ(SeenBy("good"), RunState::kSucceeded);
  EXPECT_EQ(SeenBy("bad"), RunState::kFailed);
  EXPECT_EQ(Get("r").message, "its model is stored, but evaluating failed: cause");
  Apply(SteerSweep{Steering::kRetry, "good"});
  EXPECT_EQ(SeenBy("bad"), RunState::kFailed);
  Apply(SteerSweep{Steering::kRetry, "bad"});
  EXPECT_THAT(Due(), ElementsAre("b"));
}

TEST_F(EvaluationTest, WhatIsAskedForDuringAFailingAttemptStillGetsItsTurn) {
  Poll("w", CpuSlots(1));
  Ask("bad", {"a"});
  Finish("r");
  Ask("late", {"b"});
  Finish("r", Outcome::kRefused);
  Evaluate("b");
  Finish("r", Outcome::kRefused);
  EXPECT_EQ(SeenBy("late"), RunState::kSucceeded);
  EXPECT_EQ(SeenBy("bad"), RunState::kFailed);
}

TEST_F(EvaluationTest, APausedSweepGetsItsTurnAfterAnothersFailure) {
  Poll("w", CpuSlots(1));
  Ask("paused", {"a"});
  Ask("bad", {"b"});
  Apply(SteerSweep{Steering::kPause, "paused"});
  Finish("r");
  Finish("r", Outcome::kRefused);
  Apply(SteerSweep{Steering::kResume, "paused"});
  EXPECT_THAT(Due(), ElementsAre("a", "b"));
}

TEST_F(EvaluationTest, WithoutTheEvaluationThatFailedTheRunHasSucceeded) {
  Poll("w", CpuSlots(1));
  Ask("s", {"a"});
  Finish("r");
  Finish("r", Outcome::kRefused);
  Ask("s", {});
  EXPECT_EQ(Get("r").state, RunState::kSucceeded);
}

TEST_F(EvaluationTest, CrashesCountUntilAnEvaluationIsDoneAndAnEmptySuccessFails) {
  Poll("w", CpuSlots(1));
  Ask("s", {"a", "b"});
  Finish("r");
  for (int crash = 1; crash <= 3; ++crash) {
    Apply(RankAdvanced{Current("r"), 100, 100});
    Finish("r", Outcome::kCrashed);
    EXPECT_EQ(Get("r").crashes, crash);
    WaitWithPolls(Time(5000));
  }
  Evaluate("a");
  EXPECT_EQ(Get("r").crashes, 0);
  Finish("r");
  EXPECT_EQ(SeenBy("s"), RunState::kFailed);
  EXPECT_THAT(Get("r").message, HasSubstr("left evaluations out"));
}

TEST_F(EvaluationTest, PausesAndCancellationsFollowTheSweepsThatStillWait) {
  Poll("w", CpuSlots(1));
  Ask("paused", {"a"});
  Ask("active", {"b"});
  Apply(SteerSweep{Steering::kPause, "paused"});
  Finish("r");
  EXPECT_THAT(Due(), ElementsAre("b"));
  Evaluate("b");
  Apply(SteerSweep{Steering::kResume, "active"});
  EXPECT_EQ(SeenBy("active"), RunState::kSucceeded);
  EXPECT_EQ(SeenBy("paused"), RunState::kPaused);
  Apply(SteerSweep{Steering::kResume, "paused"});
  EXPECT_THAT(Due(), ElementsAre("a"));
  Apply(SteerSweep{Steering::kCancel, "paused"});
  EXPECT_THAT(Stopping(), ElementsAre("r"));
  EXPECT_EQ(SeenBy("paused"), RunState::kCancelled);
  EXPECT_EQ(SeenBy("active"), RunState::kSucceeded);
}

TEST_F(EvaluationTest, ASweepThatHasAllItWantsLendsNoPriority) {
  Poll("w", CpuSlots(1));
  Ask("high", {}, 9);
  Ask("low", {"a"}, 1);
  Finish("r");
  Submit("middle", {"other"}, {}, 5);
  EXPECT_THAT(Stopping(), ElementsAre("r"));
  SaveAndLeave();
  EXPECT_THAT(Why("r"), HasSubstr("it is trained, and waits to be evaluated"));
  Ask("high", {"b"}, 9);
  EXPECT_THAT(Stopping(), ElementsAre("other"));
}

TEST_F(EvaluationTest, RunsShareTheirListsOfEvaluations) {
  Poll("w", CpuSlots(2));
  Submit("s", {"r", "q"}, {}, 0, {"a", "b"});
  for (const std::string id : {"r", "q"}) {
    Finish(id);
    for (const std::string digest : {"a", "b"}) Apply(RankEvaluated{Current(id), {digest}});
  }
  EXPECT_THAT(Get("r").evaluated.digests(), ElementsAre("a", "b"));
  EXPECT_EQ(&Get("r").evaluated.digests(), &Get("q").evaluated.digests());
}

}  // namespace
}  // namespace ablate::server
