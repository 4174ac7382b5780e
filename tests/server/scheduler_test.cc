// Runs of one rank: their order and place, their failures, and what users ask for.

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

TEST_F(SchedulerTest, SweepsTakeTurnsAndASharedRunIsTrainedOnce) {
  Submit("a", {"z", "y", "shared", "x"});
  EXPECT_EQ(Submit("b", {"shared", "b1", "b2"}).reused, 1);
  Poll("w", CpuSlots(1));
  for (size_t i = 0; i < started().size(); ++i) Finish(Names(started())[i]);
  EXPECT_THAT(started(), ElementsAre("z", "shared", "y", "b1", "x", "b2"));
}

TEST_F(SchedulerTest, AnInterruptedRunKeepsItsPlaceAndItsThreads) {
  Submit("s", {"a", "b"});
  Poll("w", CpuSlots(1, 2));
  Apply(WorkerLeft{{"w", "1"}});
  Poll("w", CpuSlots(1, 8), "2");
  EXPECT_THAT(started(), ElementsAre("a", "a"));
  EXPECT_EQ(Used("a").threads, 2);
  Finish("a");
  EXPECT_EQ(Used("b").threads, 8);
}

TEST_F(SchedulerTest, ARunTakesAsManySlotsAsHoldItsThreads) {
  Poll("w", CpuSlots(3, 2));
  Submit("s", {"a", "b"}, {.threads = 3});
  EXPECT_THAT(Place("a").slots, ElementsAre(0, 1));
  EXPECT_EQ(scheduler().RanksOf({"w", "1"}).size(), 1U);
  EXPECT_EQ(Why("b"), "it needs 3 free threads on one worker");
}

TEST_F(SchedulerTest, ARunWithMoreThreadsThanAWorkerGetsAllOfItAndDoesNotStarve) {
  Poll("w", CpuSlots(2));
  Submit("small", {"s1", "s2"});
  Submit("wide", {"wide"}, {.threads = 16});
  Submit("later", {"s3"});
  Finish("s1");
  EXPECT_EQ(State("s3"), RunState::kRunning);
  Finish("s2");
  SaveAndLeave();
  EXPECT_THAT(Place("wide").slots, ElementsAre(0, 1));
  EXPECT_EQ(Used("wide").threads, 16);
  EXPECT_THAT(Why("s3"), HasSubstr("busy"));
}

TEST_F(SchedulerTest, ARunThatNeedsAMissingGpuSaysSoAndHoldsUpNoOther) {
  Submit("gpu", {"g"}, {.device = "cuda"});
  EXPECT_THAT(Why("g"), HasSubstr("no worker is taking runs"));
  Submit("any", {"a"});
  Poll("w", CpuSlots(2));
  EXPECT_THAT(started(), ElementsAre("a"));
  EXPECT_THAT(Why("g"), HasSubstr("needs a GPU"));
}

TEST_F(SchedulerTest, AutoPrefersAGpuAndStaysOnItUntilTheUserSaysOtherwise) {
  Poll("cpu", CpuSlots(8));
  Poll("gpu", GpuSlots(1));
  Submit("s", {"a"});
  EXPECT_EQ(Used("a").device, "cuda");
  Apply(WorkerLeft{{"gpu", "1"}});
  Submit("s", {"a"});
  EXPECT_THAT(Why("a"), HasSubstr("started on a GPU"));
  Submit("s", {"a"}, {.device = "cpu"});
  EXPECT_EQ(Used("a").device, "cpu");
}

TEST_F(SchedulerTest, ACpuRunUsesAGpuWorkerOnlyIfThereIsNoOther) {
  Poll("gpu", GpuSlots(2));
  Submit("s", {"a"}, {.device = "cpu"});
  EXPECT_EQ(Used("a").device, "cpu");
  Poll("cpu", CpuSlots(1));
  Submit("s", {"a", "b", "c"}, {.device = "cpu"});
  EXPECT_EQ(Place("b").worker.name, "cpu");
  EXPECT_EQ(State("c"), RunState::kQueued);
}

TEST_F(SchedulerTest, LossesAndInterruptionsCostNoRetry) {
  Submit("s", {"a"});
  for (int i = 0; i < 10; ++i) {
    Poll("silent", CpuSlots(1));
    Wait(Time(29'999));
    EXPECT_EQ(State("a"), RunState::kRunning);
    Wait(Time(1));
    EXPECT_EQ(State("a"), RunState::kQueued);
    Poll("w", CpuSlots(1), std::format("first {}", i));
    Poll("w", CpuSlots(1), std::format("second {}", i));
    Finish("a", Outcome::kInterrupted);
    Apply(WorkerLeft{{"w", std::format("second {}", i)}});
  }
  EXPECT_EQ(Get("a").attempts, 40);
  EXPECT_EQ(Get("a").crashes, 0);
}

TEST_F(SchedulerTest, LateMessagesReviveNoWorkerAndPublishNothing) {
  Submit("s", {"a"});
  Poll("w", CpuSlots(1), "old");
  const RankId stale = Current("a");
  Poll("w", CpuSlots(1), "new");
  EXPECT_TRUE(Apply(WorkerPolled{{"w", "old"}, CpuSlots(1)}).empty());
  EXPECT_TRUE(Apply(WorkerLeft{{"w", "old"}}).empty());
  EXPECT_TRUE(Apply(RankAdvanced{stale, 50, 50}).empty());
  EXPECT_TRUE(Apply(RankFinished{stale, {.outcome = Outcome::kSucceeded}}).empty());
  EXPECT_FALSE(scheduler().IsCurrent({"w", "old"}, Current("a")));
  EXPECT_TRUE(scheduler().IsCurrent({"w", "new"}, Current("a")));
}

TEST_F(SchedulerTest, ADrainingWorkerKeepsItsRankAndGetsNoOther) {
  Submit("s", {"a", "b"});
  Offer offer = CpuSlots(1);
  Poll("w", offer);
  offer.draining = true;
  Poll("w", offer);
  Poll("w", CpuSlots(1));
  Finish("a", Outcome::kInterrupted);
  EXPECT_THAT(started(), ElementsAre("a"));
}

TEST_F(SchedulerTest, CrashesBackOffUpToALimitAndResubmittingStartsOver) {
  Poll("w", CpuSlots(1));
  Submit("s", {"a"});
  for (const int delay : {1000, 2000, 4000}) {
    Finish("a", Outcome::kCrashed);
    EXPECT_THAT(Why("a"), HasSubstr(std::format("in {} s, after a crash: cause", delay / 1000)));
    Wait(Time(delay - 1));
    EXPECT_EQ(State("a"), RunState::kQueued);
    Wait(Time(1));
  }
  Finish("a", Outcome::kCrashed);
  EXPECT_EQ(State("a"), RunState::kFailed);
  EXPECT_EQ(Get("a").message, "crashed 4 times in a row: cause");
  Submit("s", {"a"});
  EXPECT_EQ(State("a"), RunState::kRunning);
  EXPECT_EQ(Get("a").crashes, 0);
}

TEST_F(SchedulerTest, OnlyANewCheckpointForgivesCrashes) {
  Poll("w", CpuSlots(1));
  Submit("s", {"a"});
  for (const int64_t saved : {10, 20, 20}) {
    Apply(RankAdvanced{Current("a"), saved + 5, saved});
    Finish("a", Outcome::kCrashed);
    Wait(Time(4000));
  }
  EXPECT_EQ(Get("a").crashes, 2);
}

TEST_F(SchedulerTest, RunningOutOfMemoryHalvesTheMicroBatchDownToOne) {
  Poll("w", CpuSlots(1));
  Submit("s", {"a"}, {.micro_batch = 20});
  for (const int64_t expected : {20, 10, 5, 2, 1}) {
    Submit("s", {"a"}, {.micro_batch = 20});
    EXPECT_EQ(Used("a").micro_batch, expected);
    Finish("a", Outcome::kOutOfMemory);
  }
  EXPECT_EQ(State("a"), RunState::kFailed);
  EXPECT_THAT(Get("a").message, HasSubstr("micro-batch of 1"));
}

TEST_F(SchedulerTest, ARefusalFailsAtOnceAndDivergenceIsAResult) {
  Poll("w", CpuSlots(2));
  Submit("s", {"a", "b"});
  Finish("a", Outcome::kRefused);
  Finish("b", Outcome::kDiverged);
  EXPECT_EQ(State("a"), RunState::kFailed);
  Submit("s", {"b"});
  EXPECT_EQ(State("b"), RunState::kDiverged);
  EXPECT_THAT(started(), ElementsAre("a", "b"));
}

TEST_F(SchedulerTest, ResubmittingStopsOnlyTheUnfinishedRunsThatNobodyWants) {
  Poll("w", CpuSlots(1));
  Submit("s", {"done", "running", "queued", "shared", "kept"});
  Finish("done");
  Submit("other", {"shared"});
  const SweepDefined counts = Submit("s", {"new", "kept"});
  EXPECT_EQ(std::tuple(counts.reused, counts.added, counts.dropped), std::tuple(1, 1, 4));
  EXPECT_EQ(State("done"), RunState::kSucceeded);
  EXPECT_EQ(State("queued"), RunState::kCancelled);
  EXPECT_EQ(State("shared"), RunState::kQueued);
  EXPECT_TRUE(Get("running").attempt.value().stop);
  Finish("running", Outcome::kInterrupted);
  EXPECT_THAT(started(), ElementsAre("done", "running", "shared"));
}

TEST_F(SchedulerTest, ASharedRunIsCancelledWithItsLastSweep) {
  Submit("a", {"own", "shared"});
  Submit("b", {"shared"});
  Apply(SteerSweep{Steering::kCancel, "a"});
  EXPECT_EQ(State("own"), RunState::kCancelled);
  EXPECT_EQ(State("shared"), RunState::kQueued);
  Apply(SteerSweep{Steering::kCancel, "b"});
  EXPECT_EQ(State("shared"), RunState::kCancelled);
}

TEST_F(SchedulerTest, ARunThatIsWantedAgainWhileItSavesDoesNotStartTwice) {
  Poll("w", CpuSlots(2));
  Submit("s", {"a"});
  Apply(SteerRun{Steering::kCancel, "a"});
  Submit("s", {"a"});
  EXPECT_THAT(started(), ElementsAre("a"));
  Finish("a", Outcome::kInterrupted);
  EXPECT_THAT(started(), ElementsAre("a", "a"));
  EXPECT_FALSE(Get("a").attempt.value().stop);
}

TEST_F(SchedulerTest, PausingStopsASweepThroughACheckpointUntilItIsResumed) {
  Poll("w", CpuSlots(1));
  Submit("s", {"a", "b"});
  Apply(SteerSweep{Steering::kPause, "s"});
  EXPECT_TRUE(Apply(SteerSweep{Steering::kPause, "s"}).empty());
  EXPECT_THAT(Stopping(), ElementsAre("a"));
  SaveAndLeave();
  EXPECT_EQ(State("a"), RunState::kPaused);
  Apply(SteerRun{Steering::kResume, "b"});
  Finish("b");
  EXPECT_EQ(State("a"), RunState::kPaused);
  Apply(SteerSweep{Steering::kResume, "s"});
  EXPECT_THAT(started(), ElementsAre("a", "b", "a"));
}

TEST_F(SchedulerTest, ASharedRunGoesOnWhileASweepThatIsNotPausedWantsIt) {
  Submit("a", {"shared"});
  Submit("b", {"shared"});
  Apply(SteerSweep{Steering::kPause, "a"});
  EXPECT_EQ(State("shared"), RunState::kQueued);
  Apply(SteerSweep{Steering::kCancel, "b"});
  EXPECT_EQ(State("shared"), RunState::kPaused);
  Submit("a", {"shared"});
  EXPECT_EQ(State("shared"), RunState::kQueued);
  EXPECT_FALSE(scheduler().sweeps().at("a").hold.paused);
}

TEST_F(SchedulerTest, RetryQueuesFailedRunsAndNoOthers) {
  Poll("w", CpuSlots(5));
  Submit("s", {"failed", "dropped", "diverged", "cancelled", "paused"});
  Finish("failed", Outcome::kRefused);
  Finish("dropped", Outcome::kRefused);
  Submit("s", {"failed", "diverged", "cancelled", "paused"});
  Finish("failed", Outcome::kRefused);
  Finish("diverged", Outcome::kDiverged);
  Apply(SteerRun{Steering::kCancel, "cancelled"});
  Apply(SteerRun{Steering::kPause, "paused"});
  SaveAndLeave();
  EXPECT_TRUE(Apply(SteerRun{Steering::kRetry, "dropped"}).empty());
  for (const RunChanged& changed :
       AllOfKind<RunChanged>(Apply(SteerSweep{Steering::kRetry, "s"}))) {
    EXPECT_EQ(changed.run.id, "failed");
  }
  EXPECT_EQ(State("failed"), RunState::kRunning);
}

TEST_F(SchedulerTest, OnlyRunsThatNoSweepHasAndNoWorkerRunsAreForgotten) {
  Poll("w", CpuSlots(1));
  Submit("s", {"saving", "dropped", "kept"});
  Submit("s", {"kept"});
  Apply(SteerSweep{Steering::kCancel, "s"});
  const Effects effects = Apply(ForgetRuns{{"saving", "dropped", "kept", "unknown"}});
  ASSERT_EQ(effects.size(), 1U);
  EXPECT_EQ(std::get<RunForgotten>(effects[0]).id, "dropped");
  EXPECT_EQ(Submit("t", {"dropped"}).added, 1);
}

TEST_F(SchedulerTest, APolicyForOneSweepLeavesTheOthersWaiting) {
  Restart({}, {.only_sweep = "mine"});
  Submit("other", {"theirs", "shared"}, {}, 9);
  Submit("mine", {"own", "shared"});
  Poll("w", CpuSlots(3));
  EXPECT_THAT(started(), ElementsAre("own", "shared"));
  EXPECT_EQ(Why("theirs"), "this coordinator runs sweep mine alone");
}

}  // namespace
}  // namespace ablate::server
