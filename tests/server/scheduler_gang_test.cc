// Runs of several ranks, and workers that are drained.

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

using GangTest = SchedulerTest;

TEST_F(GangTest, GoesWholeOnAsFewHostsAsHoldIt) {
  Poll("two", GpuSlots(2, "a"));
  Poll("four", GpuSlots(4, "b"));
  Poll("left", GpuSlots(3, "c"));
  Poll("right", GpuSlots(2, "c"));
  Submit("s", {"small"}, {.ranks = 3});
  EXPECT_THAT(WorkersOf("small"), ElementsAre("four", "four", "four"));
  Submit("t", {"wide", "next"}, {.ranks = 6});
  EXPECT_THAT(WorkersOf("wide"), ElementsAre("left", "left", "left", "right", "right", "four"));
  EXPECT_THAT(Why("next"), HasSubstr("6 ranks at once"));
  EXPECT_EQ(scheduler().pool().free_slots(), 2);
}

TEST_F(GangTest, ThatNoModelOfDeviceCouldHoldSaysSoAndBlocksNobody) {
  Poll("new", GpuSlots(2, "a", "H100"));
  Poll("old", GpuSlots(2, "b", "A100"));
  Submit("big", {"big"}, {.ranks = 3}, 9);
  Submit("small", Numbered("s", 4));
  EXPECT_TRUE(scheduler().IsInfeasible(Get("big")));
  EXPECT_THAT(Why("big"), HasSubstr("needs 3 ranks on one model of device, and they hold 2"));
  EXPECT_EQ(started(), Numbered("s", 4));
  EXPECT_THAT(Stopping(), IsEmpty());
  Poll("third", GpuSlots(1, "c", "A100"));
  EXPECT_FALSE(scheduler().IsInfeasible(Get("big")));
  SaveAndLeave();
  EXPECT_THAT(WorkersOf("big"), ElementsAre("old", "old", "third"));
}

TEST_F(GangTest, ARunWaitsForItsModelOfDeviceWhileThereIsOne) {
  Poll("new", GpuSlots(1, "a", "H100"));
  Submit("s", {"a"});
  Apply(RankAdvanced{Current("a"), 10, 10});
  Submit("urgent", {"u"}, {}, 1);
  SaveAndLeave();
  Poll("old", GpuSlots(1, "b", "A100"));
  EXPECT_THAT(Why("a"), HasSubstr("keeps to H100"));
  Apply(WorkerLeft{{"new", "1"}});
  Finish("u");
  EXPECT_THAT(WorkersOf("a"), ElementsAre("old"));
}

TEST_F(GangTest, AfterARestartItsModelOfDeviceHasALeaseToTurnUp) {
  Restart({.runs = {{.id = "a", .steps = 100, .saved_step = 10, .device_model = "H100"}},
           .sweeps = {{.name = "s", .runs = {"a"}}}});
  Poll("old", GpuSlots(1, "b", "A100"));
  WaitWithPolls(Time(29'999));
  EXPECT_THAT(Why("a"), HasSubstr("waits for workers with H100"));
  Wait(Time(1));
  EXPECT_THAT(WorkersOf("a"), ElementsAre("old"));
}

TEST_F(GangTest, TakesItsSmallestShareOfThreadsAndKeepsItUntilItsRanksChange) {
  Poll("a", CpuSlots(1, 4));
  Poll("b", CpuSlots(1, 2));
  Submit("s", {"g"}, {.ranks = 2});
  EXPECT_EQ(Used("g").threads, 2);
  Poll("b", CpuSlots(1, 4), "2");
  EXPECT_EQ(std::pair(Get("g").attempts, Used("g").threads), std::pair(2, 2));
  Submit("s", {"g"}, {.ranks = 1});
  EXPECT_EQ(Used("g").ranks, 2);
  Finish("g", Outcome::kInterrupted);
  EXPECT_EQ(std::pair(Used("g").ranks, Used("g").threads), std::pair(1, 4));
}

TEST_F(GangTest, MeetsOnLoopbackOnlyWithinOneMachine) {
  const auto host_for = [&](const std::string& first, const std::string& second) {
    Restart({});
    Offer offer = CpuSlots(2);
    offer.address = first;
    Poll("a", offer);
    offer.slots = 1;
    offer.address = second;
    Poll("b", offer);
    Submit("s", {"g"}, {.ranks = 3});
    return AttemptOf("g").rendezvous_host;
  };
  EXPECT_EQ(host_for("10.0.0.1", "10.0.0.1"), "127.0.0.1");
  EXPECT_EQ(host_for("10.0.0.1", "10.0.0.2"), "10.0.0.1");
  EXPECT_EQ(host_for("127.0.1.1", "10.0.0.2"), "");
}

// Run g has rank 0 on w0, rank 1 on w1 and rank 2 on w2.
class RunningGangTest : public SchedulerTest {
 protected:
  RunningGangTest() {
    for (const std::string& name : Numbered("w", 3)) Poll(name, GpuSlots(1, name));
    Submit("s", {"g"}, {.micro_batch = 8, .ranks = 3});
  }

  std::vector<RankId> Listed(const std::string& name) { return scheduler().RanksOf({name, "1"}); }
};

TEST_F(RunningGangTest, TheOtherRanksAreListedOnceRankZeroListens) {
  EXPECT_THAT(Listed("w0"), ElementsAre(Current("g", 0)));
  EXPECT_THAT(Listed("w1"), IsEmpty());
  EXPECT_TRUE(Apply(RankListening{{"g", 7, 0}, 1234}).empty());
  EXPECT_EQ(AllOfKind<AssignmentsChanged>(Apply(RankListening{Current("g"), 4000})).size(), 3U);
  EXPECT_TRUE(Apply(RankListening{Current("g"), 5000}).empty());
  EXPECT_THAT(Listed("w1"), ElementsAre(Current("g", 1)));
  EXPECT_EQ(AttemptOf("g").rendezvous_port, 4000);
}

TEST_F(RunningGangTest, RankZeroAloneHasTheResult) {
  Listen("g");
  Finish("g", Outcome::kSucceeded, 1);
  EXPECT_THAT(Listed("w1"), IsEmpty());
  Apply(WorkerLeft{{"w1", "1"}});
  EXPECT_EQ(State("g"), RunState::kRunning);
  Finish("g");
  EXPECT_EQ(State("g"), RunState::kSucceeded);
  EXPECT_THAT(Listed("w2"), IsEmpty());
}

TEST_F(RunningGangTest, TheRankThatReallyFailedIsNamedAndTheRestAreDropped) {
  Listen("g");
  Finish("g", Outcome::kPeerLost, 0);
  Finish("g", Outcome::kCrashed, 2);
  EXPECT_EQ(Get("g").message, "rank 2 on worker w2: cause");
  EXPECT_EQ(last_end().rank, 2);
  EXPECT_EQ(Get("g").crashes, 1);
  EXPECT_THAT(Listed("w1"), IsEmpty());
}

TEST_F(RunningGangTest, OneRankOutOfMemoryHalvesTheMicroBatchOfAll) {
  Listen("g");
  Finish("g", Outcome::kPeerLost, 0);
  Finish("g", Outcome::kOutOfMemory, 1);
  EXPECT_EQ(Used("g").micro_batch, 4);
  EXPECT_EQ(Get("g").crashes, 0);
}

TEST_F(RunningGangTest, ALostWorkerCostsNoRetryThoughItsPeersNoticeFirst) {
  Listen("g");
  Finish("g", Outcome::kPeerLost, 0);
  Finish("g", Outcome::kPeerLost, 2);
  WaitWithPolls(Time(60'000), "w1");
  EXPECT_EQ(std::pair(last_end().outcome, last_end().rank), std::pair(std::string("lost"), 1));
  EXPECT_EQ(Get("g").crashes, 0);
}

TEST_F(RunningGangTest, LosingPeersWithNoCauseFailsTheRunInTheEnd) {
  for (int attempt = 1; attempt <= 4; ++attempt) {
    ASSERT_EQ(AttemptOf("g").number, attempt);
    Listen("g");
    // The others say the same, or nothing.
    for (int rank = attempt % 2 == 0 ? 0 : 2; rank < 3; ++rank) {
      Finish("g", Outcome::kPeerLost, rank);
    }
    WaitWithPolls(Time(50'000));
  }
  EXPECT_EQ(State("g"), RunState::kFailed);
  EXPECT_THAT(Get("g").message, HasSubstr("rank 0 on worker w0: cause; it lost touch"));
  EXPECT_THAT(Get("g").message, HasSubstr("reach each other"));
}

TEST_F(GangTest, TheFirstToLoseAPeerIsQuotedAndOneHostIsNotToldToCheckItsNetwork) {
  Poll("w", GpuSlots(2));
  Submit("s", {"g"}, {.ranks = 2});
  Listen("g");
  Apply(RankFinished{Current("g", 1), {.outcome = Outcome::kPeerLost, .message = "NCCL: no shm"}});
  EXPECT_EQ(Get("g").message, "rank 1 on worker w: NCCL: no shm");
  Restart({.runs = {Get("g")}, .sweeps = {{.name = "s", .runs = {"g"}}}});
  Finish("g", Outcome::kPeerLost, 0);
  EXPECT_EQ(
      last_end().message,
      "rank 1 on worker w: NCCL: no shm; it lost touch with its peers, though none of them failed");
}

TEST_F(RunningGangTest, TheWaitForACauseIsBoundedAfterARestartToo) {
  Listen("g");
  Finish("g", Outcome::kPeerLost, 0);
  Restart({.runs = {Get("g")}, .sweeps = {{.name = "s", .runs = {"g"}}}});
  WaitWithPolls(Time(44'999));
  EXPECT_EQ(State("g"), RunState::kRunning);
  Wait(Time(1));
  EXPECT_EQ(last_end().outcome, "crashed");
}

TEST_F(RunningGangTest, AnInterruptedRankLeavesRankZeroTimeToSaveUnlessItNeverTrained) {
  Listen("g");
  Finish("g", Outcome::kInterrupted, 1);
  EXPECT_THAT(Stopping(), ElementsAre("g"));
  Finish("g", Outcome::kPeerLost, 0);
  Finish("g", Outcome::kPeerLost, 2);
  EXPECT_EQ(last_end().outcome, "interrupted");
  Listen("g");
  Finish("g", Outcome::kInterrupted, 1, /*step=*/0);
  EXPECT_EQ(std::pair(Get("g").attempts, Get("g").crashes), std::pair(3, 0));
}

TEST_F(RunningGangTest, DrainingAHostMovesItsRunsAndOutlastsItsWorker) {
  Poll("spare", GpuSlots(1, "far"));
  Apply(DrainWorkers{scheduler().WorkersAt("far")});
  Apply(DrainWorkers{scheduler().WorkersAt("w1")});
  EXPECT_EQ(scheduler().Workers().at(2).state, WorkerState::kDraining);
  SaveAndLeave();
  EXPECT_EQ(last_end().message, "worker w1 was drained");
  Poll("w1", GpuSlots(1, "w1"), "2");
  EXPECT_EQ(scheduler().Workers().at(2).state, WorkerState::kDrained);
  EXPECT_THAT(Why("g"), HasSubstr("some workers are not taking runs"));
  Apply(DrainWorkers{{"spare"}, true});
  EXPECT_THAT(WorkersOf("g"), ElementsAre("spare", "w0", "w2"));
}

}  // namespace
}  // namespace ablate::server
