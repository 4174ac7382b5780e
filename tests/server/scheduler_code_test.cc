// Runs that bring a user's code, and what the queue needs of workers that are yet to come.

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

Offer Trusting(Offer offer) {
  offer.allows_code = true;
  return offer;
}

class CodeTest : public SchedulerTest {
 protected:
  void SubmitCode(const std::string& id, const Execution& execution = {}, int priority = 0) {
    Apply(SweepSubmitted{id, {{id, 100, execution, Suite(), true}}, priority});
  }
};

TEST_F(CodeTest, ItWaitsForAWorkerThatAllowsItAndHoldsUpNothing) {
  SubmitCode("code");
  EXPECT_THAT(Why("code"), HasSubstr("`ablate worker --allow-code`"));
  Poll("wary", CpuSlots(2));
  Submit("s", {"plain"});
  EXPECT_THAT(started(), ElementsAre("plain"));
  EXPECT_TRUE(scheduler().IsInfeasible(Get("code")));
  EXPECT_THAT(Why("code"), HasSubstr("`ablate worker --allow-code`"));

  Poll("trusting", Trusting(CpuSlots(1)));
  EXPECT_THAT(WorkersOf("code"), ElementsAre("trusting"));
  SubmitCode("second");
  EXPECT_FALSE(scheduler().IsInfeasible(Get("second")));
  EXPECT_THAT(Why("second"), HasSubstr("is busy; its variant is Python code"));
}

TEST_F(CodeTest, OnlyAGangWithoutCodeSpansBothKindsOfWorker) {
  Poll("wary", CpuSlots(1));
  Poll("trusting", Trusting(CpuSlots(1)));
  SubmitCode("code", {.ranks = 2});
  EXPECT_THAT(Why("code"), HasSubstr("too few workers allow that"));
  Submit("s", {"plain"}, {.ranks = 2});
  EXPECT_THAT(started(), ElementsAre("plain"));
}

TEST_F(CodeTest, ItPreemptsOnlyWhereItMayRun) {
  Poll("a-wary", CpuSlots(1));
  Submit("s", {"first", "second"});
  Poll("b-trusting", Trusting(CpuSlots(1)));
  SubmitCode("code", {}, 1);
  EXPECT_THAT(Stopping(), ElementsAre("second"));
}

TEST_F(CodeTest, TheLoadCountsEachWaitingRunOnce) {
  Restart({}, {.elastic = true});
  Submit("s", {"a", "b", "c"}, {.ranks = 2, .device = "cuda"});
  Submit("t", {"a", "b"}, {.ranks = 2, .device = "cuda"});
  SubmitCode("code", {.threads = 3});
  Apply(SteerRun{Steering::kPause, "c"});
  Poll("w", CpuSlots(1));
  Names needs;
  for (const Need& need : scheduler().CurrentLoad().queued) {
    needs.push_back(std::format("{} {} {} {} x{}", need.device, need.ranks, need.threads,
                                need.needs_code, need.runs));
  }
  EXPECT_THAT(needs, ElementsAre("auto 1 3 true x1", "cuda 2 0 false x2"));
  EXPECT_EQ(Why("a"), "it waits for Slurm to start workers");
  EXPECT_FALSE(scheduler().IsInfeasible(Get("a")));
}

TEST_F(CodeTest, AWorkersClockAndDiskChangeNothing) {
  Poll("w", CpuSlots(1));
  EXPECT_THAT(Apply(WorkerPolled{{"w", "1"}, CpuSlots(1), {Time(7), 9}}), IsEmpty());
  EXPECT_EQ(scheduler().Workers().at(0).condition.free_bytes, 9);
}

}  // namespace
}  // namespace ablate::server
