// Priorities, preemption, fair shares and backfill.

#include <random>

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

using ::testing::SizeIs;
using PriorityTest = SchedulerTest;

TEST_F(PriorityTest, PreemptsOneRunOfTheLowestPriorityAtNoCostInRetries) {
  Poll("w", CpuSlots(3));
  Submit("middle", {"m"}, {}, 1);
  Submit("low", {"l0", "l1", "l2"});
  EXPECT_THAT(Why("l2"), HasSubstr("higher priority"));
  Submit("high", {"h"}, {}, 2);
  Submit("high", {"h"}, {}, 2);
  EXPECT_THAT(Stopping(), ElementsAre("l0"));
  EXPECT_THAT(Why("h"), HasSubstr("have saved"));
  SaveAndLeave();
  EXPECT_EQ(last_end().message, "preempted by run h of sweep high");
  EXPECT_EQ(Get("l0").crashes, 0);
  Finish("h");
  EXPECT_THAT(started(), ElementsAre("m", "l0", "l1", "h", "l0"));
}

TEST_F(PriorityTest, NeverPreemptsAnEqualNorWhereItCouldNotStart) {
  Poll("gpu", GpuSlots(3));
  Submit("equal", {"e"}, {}, 1);
  Submit("low", {"l0", "l1"});
  Poll("cpu", CpuSlots(4));
  Submit("elsewhere", Numbered("c", 4));
  Submit("gang", {"g"}, {.ranks = 3, .device = "cuda"}, 1);
  EXPECT_THAT(Stopping(), IsEmpty());
  Finish("e");
  EXPECT_THAT(Stopping(), ElementsAre("l0", "l1"));
}

TEST_F(PriorityTest, SparesTheVictimsThatALargerOneMakesNeedless) {
  Poll("w", CpuSlots(6));
  Submit("singles", {"s0", "s1"});
  Submit("four", {"four"}, {.ranks = 4});
  Submit("high", {"h0"}, {.ranks = 3}, 1);
  Submit("also high", {"h1"}, {}, 1);
  EXPECT_THAT(Stopping(), ElementsAre("four"));
  SaveAndLeave();
  EXPECT_EQ(State("h0"), RunState::kRunning);
  EXPECT_EQ(State("h1"), RunState::kRunning);
}

TEST_F(PriorityTest, KeepsTheSlotsThatItHasClearedWhileTheRestSave) {
  Poll("w", CpuSlots(3));
  Submit("low", {"l0", "l1"});
  Submit("high", {"g"}, {.ranks = 3}, 1);
  Finish("l0", Outcome::kInterrupted);
  EXPECT_EQ(State("l0"), RunState::kQueued);
  Apply(SteerSweep{Steering::kCancel, "high"});
  EXPECT_EQ(State("l0"), RunState::kRunning);
}

TEST_F(PriorityTest, TakesAFreeSlotRatherThanWaitForItsVictim) {
  Poll("slow", CpuSlots(1));
  Submit("low", {"l"});
  Submit("high", {"h"}, {}, 1);
  Poll("new", CpuSlots(1));
  EXPECT_THAT(WorkersOf("h"), ElementsAre("new"));
}

TEST_F(PriorityTest, AStillHigherOneTakesOverTheSlotsThatAreBeingCleared) {
  Poll("w", CpuSlots(1));
  Submit("low", {"l"});
  Submit("high", {"h"}, {}, 1);
  Submit("higher", {"hh"}, {}, 2);
  SaveAndLeave();
  EXPECT_THAT(started(), ElementsAre("l", "hh"));
}

TEST_F(PriorityTest, ASharedRunHasTheHighestPriorityOfItsSweeps) {
  Poll("w", CpuSlots(1));
  Submit("low", {"shared"});
  Submit("top", {"shared"}, {}, 2);
  Submit("high", {"h"}, {}, 1);
  EXPECT_THAT(Stopping(), IsEmpty());
  Apply(SteerSweep{Steering::kCancel, "top"});
  EXPECT_THAT(Stopping(), ElementsAre("shared"));
}

TEST_F(PriorityTest, SweepsShareSlotsAndNotStarts) {
  Submit("gangs", Numbered("g", 9), {.ranks = 3});
  Submit("singles", Numbered("s", 9));
  Poll("w", CpuSlots(6));
  EXPECT_THAT(started(), ElementsAre("g0", "s0", "s1", "s2"));
}

TEST_F(PriorityTest, ALateSweepGetsFreedSlotsUntilItHasItsShare) {
  Poll("w", CpuSlots(4));
  Submit("early", Numbered("e", 9));
  Submit("late", Numbered("l", 9));
  EXPECT_THAT(Stopping(), IsEmpty());
  for (const char* id : {"e0", "e1", "e2", "l0"}) Finish(id);
  EXPECT_THAT(started(), ElementsAre("e0", "e1", "e2", "e3", "l0", "l1", "e4", "l2"));
}

TEST_F(PriorityTest, BackfillFillsEverySlotAndYetCannotStarveAGang) {
  Poll("a", CpuSlots(2));
  Poll("b", CpuSlots(2));
  Submit("stream", Numbered("s", 100));
  Submit("gang", {"g"}, {.ranks = 4});
  for (const char* id : {"s0", "s1", "s4", "s2"}) {
    Finish(id);
    Submit(std::format("newcomer {}", id), {std::format("n{}", id)});
    EXPECT_EQ(scheduler().pool().free_slots(), 0);
    EXPECT_THAT(Stopping(), IsEmpty());
  }
  Finish("s3");  // The last that started before the gang came.
  EXPECT_THAT(Stopping(), SizeIs(3));
  SaveAndLeave();
  EXPECT_EQ(State("g"), RunState::kRunning);
}

TEST_F(PriorityTest, TwoWaitingGangsBothGetThroughAStreamOfSmallRuns) {
  Poll("w", CpuSlots(4));
  Submit("stream", Numbered("s", 100));
  Submit("three", {"three"}, {.ranks = 3});
  Submit("four", {"four"}, {.ranks = 4});
  for (size_t oldest = 0; oldest < 20; ++oldest) {
    const std::string id = started().at(oldest);
    if (State(id) == RunState::kRunning) Finish(id);
    SaveAndLeave();
  }
  EXPECT_EQ(State("three"), RunState::kSucceeded);
  EXPECT_EQ(State("four"), RunState::kSucceeded);
}

TEST_F(PriorityTest, GangsThatTakeTheirSlotsBackNeverStopEachOtherInACircle) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
    Restart({});
    const int slots = 3 + below(6);
    Poll("w", GpuSlots(slots));
    std::vector<int> ranks(4 + below(8));
    for (int& each : ranks) each = 1 + below(slots);
    for (const std::string& sweep : Numbered("s", 2 + below(4))) {
      SweepSubmitted input{.name = sweep};
      for (int i = 0, first = below(ranks.size()); i < std::ssize(ranks); ++i) {
        const int run = (first + i) % static_cast<int>(ranks.size());
        if (i > 0 && below(2) == 0) continue;
        input.runs.push_back({std::format("r{}", run), 100, {.ranks = ranks[run]}, Suite()});
      }
      Apply(input);
    }
    for (;;) {
      for (int round = 0; round < 20; ++round) SaveAndLeave();
      ASSERT_THAT(Stopping(), IsEmpty()) << "seed " << seed;
      Names running;
      for (const server::Run* run : scheduler().RunsStartingWith("", SIZE_MAX)) {
        if (run->attempt) running.push_back(run->id);
      }
      if (running.empty()) break;
      Finish(running[below(running.size())],
             below(2) == 0 ? Outcome::kSucceeded : Outcome::kInterrupted);
    }
    for (const server::Run* run : scheduler().AllRuns()) {
      EXPECT_EQ(run->state, RunState::kSucceeded) << "seed " << seed;
    }
  }
}

TEST_F(PriorityTest, AThousandWorkersClearTheirSlotsAndWorkThroughALongQueueInOrder) {
  Submit("low", Numbered("l", 2000));
  for (const std::string& name : Numbered("w", 1000)) Poll(name, CpuSlots(2));
  const Names urgent = Numbered("h", 100'000);
  Submit("high", urgent, {}, 1);
  EXPECT_THAT(Stopping(), SizeIs(2000));
  SaveAndLeave();
  EXPECT_TRUE(Apply(WorkerPolled{{"w7", "1"}, CpuSlots(2)}).empty());
  for (int i = 0; i < 10'000; ++i) Finish(urgent[i]);
  EXPECT_TRUE(std::equal(started().begin() + 4000, started().end(), urgent.begin() + 2000));
  EXPECT_EQ(started().size(), 14'000U);
}

}  // namespace
}  // namespace ablate::server
