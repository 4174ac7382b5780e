// Workers with more slots than GPUs.

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

using SharingTest = SchedulerTest;

TEST_F(SharingTest, RunsSpreadOverAllGpusBeforeAnyIsShared) {
  Poll("a", SharedGpus(8, 2));
  Poll("b", GpuSlots(1, "b"));
  Poll("c", GpuSlots(1, "c", "Other"));
  Submit("s", Numbered("r", 4));
  for (const std::string& id : Numbered("r", 4)) EXPECT_FALSE(AttemptOf(id).shared_gpu) << id;
  Submit("t", {"fifth"});
  EXPECT_THAT(Place("fifth").slots, ElementsAre(2));
  EXPECT_TRUE(AttemptOf("fifth").shared_gpu && AttemptOf("r0").shared_gpu);
  Finish("fifth");
  EXPECT_TRUE(AttemptOf("r0").shared_gpu);
}

TEST_F(SharingTest, AFreedGpuIsTakenBeforeALowerSlotOfABusyOne) {
  Poll("w", SharedGpus(4, 2));
  Submit("s", Numbered("r", 3));
  Finish("r0");
  Finish("r1");
  Submit("t", {"next"});
  EXPECT_THAT(Place("next").slots, ElementsAre(1));
}

TEST_F(SharingTest, EachRankOfAGangTakesAWholeGpu) {
  Poll("w", SharedGpus(5, 2));
  Submit("s", {"gang"}, {.ranks = 2});
  EXPECT_THAT(AttemptOf("gang").ranks.at(0).slots, ElementsAre(1, 3));
  EXPECT_THAT(AttemptOf("gang").ranks.at(1).slots, ElementsAre(0, 2, 4));
  Submit("t", {"wide"}, {.ranks = 3});
  EXPECT_TRUE(scheduler().IsInfeasible(Get("wide")));
  EXPECT_THAT(Why("wide"), HasSubstr("hold 2 at most"));
  EXPECT_THAT(Why("wide"), HasSubstr("a GPU of its own"));
}

TEST_F(SharingTest, RunningOutOfMemoryWhileSharingGetsTheGpuWholeBeforeItHalvesAnything) {
  Poll("w", SharedGpus(2, 1));
  Submit("s", Numbered("r", 6), {.micro_batch = 8});
  Finish("r0", Outcome::kOutOfMemory);
  EXPECT_THAT(Why("r0"), HasSubstr("a GPU to itself"));
  EXPECT_EQ(State("r2"), RunState::kRunning);
  Finish("r1");
  SaveAndLeave();  // The run that went ahead only borrowed its slot.
  EXPECT_THAT(Place("r0").slots, ElementsAre(0, 1));
  EXPECT_EQ(Used("r0").micro_batch, 8);
  EXPECT_EQ(Get("r0").crashes, 0);
  Finish("r0", Outcome::kOutOfMemory);
  EXPECT_EQ(Used("r0").micro_batch, 4);
}

TEST_F(SharingTest, ARunThatCrashedTwiceIsTriedAlone) {
  Poll("w", SharedGpus(2, 1));
  Submit("s", {"a", "b"});
  for (int i = 0; i < 2; ++i) {
    Finish("b", Outcome::kCrashed);
    Wait(Time(2000));
  }
  EXPECT_THAT(Why("b"), HasSubstr("a GPU to itself"));
  Finish("a");
  EXPECT_THAT(Place("b").slots, ElementsAre(0, 1));
}

TEST_F(SharingTest, RunsOnTheCpuShareNoGpu) {
  Poll("w", SharedGpus(3, 1));
  Submit("s", {"gang"}, {.ranks = 2, .device = "cpu"});
  Submit("t", {"a"});
  EXPECT_FALSE(AttemptOf("gang").shared_gpu || AttemptOf("a").shared_gpu);
}

TEST_F(SharingTest, MigSlicesTakeRunsButNoGang) {
  for (const std::string name : {"a", "b"}) {
    Offer offer = GpuSlots(1);
    offer.gpus = {"MIG-" + name};
    Poll(name, offer);
  }
  Submit("s", {"gang"}, {.ranks = 2});
  Submit("t", {"one"});
  EXPECT_THAT(started(), ElementsAre("one"));
  EXPECT_TRUE(scheduler().IsInfeasible(Get("gang")));
  EXPECT_THAT(Why("gang"), HasSubstr("NCCL does not join MIG slices"));
}

}  // namespace
}  // namespace ablate::server
