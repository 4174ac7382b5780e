// Slots that fail runs, and runs that fail on any slot.

#include <functional>
#include <map>
#include <random>
#include <set>

#include "tests/server/scheduler_fixture.h"

namespace ablate::server {
namespace {

// Engines that fail after a second where they are going to, and otherwise take their time.
class HealthTest : public SchedulerTest {
 protected:
  void Play(int seconds) {
    for (int i = 0; i < seconds && !HaveAllEnded(); ++i) {
      std::vector<RankId> ranks;
      for (const WorkerSummary& worker : scheduler().Workers()) {
        for (const RankId& id : scheduler().RanksOf({worker.name, "1"})) ranks.push_back(id);
      }
      for (const RankId& id : ranks) Work(id);
      WaitWithPolls(Time(1000));
      seconds_set_aside += SetAside();
      for (const server::Run* run : scheduler().AllRuns()) {
        if (run->state == RunState::kFailed) ever_failed.insert(run->id);
      }
    }
  }

  void RestartWithSweep(const Names& ids) {
    Snapshot snapshot{.sweeps = {{.name = "s", .runs = ids}}};
    for (const std::string& id : ids) snapshot.runs.push_back(Get(id));
    const std::vector<WorkerSummary> workers = scheduler().Workers();
    Restart(snapshot);
    for (const WorkerSummary& worker : workers) Poll(worker.name, worker.offer);
  }

  bool HaveAllEnded() const {
    return std::ranges::all_of(scheduler().AllRuns(), HasEnded, &server::Run::state);
  }

  int64_t Count(RunState state) const {
    return std::ranges::count(scheduler().AllRuns(), state, &server::Run::state);
  }

  int SetAside() const {
    int slots = 0;
    for (const WorkerSummary& worker : scheduler().Workers()) slots += worker.set_aside_slots;
    return slots;
  }

  std::set<Site> bad_sites;
  Outcome bad_outcome = Outcome::kCrashed;
  int seconds_a_run = 100;
  int seconds_set_aside = 0;
  std::set<std::string> ever_failed;

 private:
  // A run is broken if its name says so.
  void Work(const RankId& id) {
    if (!Get(id.run).attempt || Get(id.run).attempts != id.attempt) return;
    const Rank rank = AttemptOf(id.run).ranks[id.rank];
    const Offer& offer = scheduler().pool().Find(rank.worker.name)->offer;
    if (AttemptOf(id.run).stop) return Finish(id.run, Outcome::kInterrupted);
    if (id.run.starts_with("broken")) return Finish(id.run, Outcome::kCrashed, id.rank);
    if (bad_sites.contains({rank.worker.name, offer.SiteOf(rank.slots.front())})) {
      return Finish(id.run, bad_outcome, id.rank);
    }
    if (id.rank != 0) return;
    Listen(id.run);
    if (++worked_[{id.run, id.attempt}] >= seconds_a_run) Finish(id.run);
  }

  std::map<std::pair<std::string, int>, int> worked_;
};

TEST_F(HealthTest, ABadSlotIsSetAsideAndItsFailuresCostNoRetry) {
  bad_sites = {{"w", 2}};
  Poll("w", SharedGpus(4, 4));
  Submit("s", Numbered("r", 15));
  Play(10);
  EXPECT_EQ(SetAside(), 1);
  EXPECT_EQ(scheduler().pool().slots(), 3);
  EXPECT_EQ(scheduler().Workers().at(0).state, WorkerState::kReady);
  EXPECT_THAT(scheduler().Notices(),
              ElementsAre("On worker w, GPU g2 (slot 2) is set aside for now, because different "
                          "runs keep failing on it: cause"));
  EXPECT_GT(Get("r2").attempts, 0);
  EXPECT_THAT(Why("r2"), HasSubstr("avoids GPU g2 (slot 2) of worker w"));
  for (const server::Run* run : scheduler().AllRuns()) EXPECT_EQ(run->crashes, 0) << run->id;
  Play(510);
  EXPECT_EQ(Count(RunState::kSucceeded), 15);
  EXPECT_THAT(ever_failed, IsEmpty());
}

TEST_F(HealthTest, ItIsTriedLessAndLessOftenAndComesBackOnceItWorks) {
  bad_sites = {{"w", 1}};
  seconds_a_run = 20;
  Poll("w", CpuSlots(2));
  Submit("s", Numbered("r", 300));
  Play(2000);
  const int64_t failures = std::ssize(started()) - Count(RunState::kSucceeded) - 1;
  EXPECT_GE(failures, 6);
  EXPECT_LE(failures, 13);
  bad_sites.clear();
  Play(1830);
  EXPECT_EQ(SetAside(), 0);
  EXPECT_EQ(scheduler().Workers().at(0).busy_slots, 2);
}

TEST_F(HealthTest, ALoneRunWaitsForAnotherSlotRatherThanFailOnBadOnes) {
  for (const int bad : {1, 2, 3}) {
    Restart({});
    Poll("w", CpuSlots(1 + bad));
    bad_sites.insert({"w", bad});
    Submit("s", Numbered(std::format("r{}-", bad), 2));
    Play(300);
    EXPECT_EQ(Count(RunState::kSucceeded), 2) << bad;
  }
}

TEST_F(HealthTest, RestartsOfTheCoordinatorForgetNoCrash) {
  bad_sites = {{"w", 1}};
  Poll("w", CpuSlots(2));
  Submit("s", Numbered("r", 8));
  while (!HaveAllEnded()) {
    Play(1);
    RestartWithSweep(Numbered("r", 8));
  }
  EXPECT_THAT(ever_failed, IsEmpty());
}

TEST_F(HealthTest, TheSlotsOfOneGpuAreSetAsideTogether) {
  bad_sites = {{"w", 1}};
  Poll("w", SharedGpus(6, 2));
  Submit("s", Numbered("r", 9));
  Play(2);
  EXPECT_EQ(SetAside(), 3);
  EXPECT_THAT(scheduler().Workers().at(0).reason, HasSubstr("GPU g1 (slots 1, 3, 5)"));
  Play(400);
  EXPECT_EQ(Count(RunState::kSucceeded), 9);
}

TEST_F(HealthTest, AGpuWhoseMemoryIsTakenFailsNoRunAndLowersNoMicroBatchForGood) {
  bad_sites = {{"w", 3}};
  bad_outcome = Outcome::kOutOfMemory;
  Poll("w", GpuSlots(4));
  Submit("s", Numbered("r", 12), {.micro_batch = 8});
  Play(40);
  EXPECT_EQ(SetAside(), 1);
  Play(400);
  EXPECT_EQ(Count(RunState::kSucceeded), 12);
  for (const server::Run* run : scheduler().AllRuns()) EXPECT_EQ(run->settled.micro_batch, 8);
}

TEST_F(HealthTest, AMicroBatchThatWasHalvedOnOneGpuIsTriedOnceOnAnother) {
  const auto move_to = [&](const std::string& worker) {
    const std::string from = Place("r").worker.name;
    Poll(worker, GpuSlots(1, worker));
    Apply(WorkerLeft{{from, "1"}});
  };
  for (const bool saves : {false, true}) {
    Restart({});
    Poll("occupied", GpuSlots(1));
    Submit("s", {"r"}, {.micro_batch = 8});
    Finish("r", Outcome::kOutOfMemory);
    Finish("r", Outcome::kOutOfMemory);
    EXPECT_EQ(Used("r").micro_batch, 2);
    // From a checkpoint on, the smaller one is what resumes exactly.
    if (saves) Apply(RankAdvanced{.id = Current("r"), .step = 5, .saved_step = 5});
    move_to("good");
    EXPECT_EQ(Used("r").micro_batch, saves ? 2 : 8);
  }

  Restart({});
  Poll("first", GpuSlots(1));
  Submit("s", {"r"}, {.micro_batch = 8});
  Finish("r", Outcome::kOutOfMemory);
  move_to("second");
  Finish("r", Outcome::kOutOfMemory);
  move_to("third");
  EXPECT_EQ(Used("r").micro_batch, 4);
}

TEST_F(HealthTest, ARunThatFitsNoGpuStillFails) {
  bad_sites = {{"w", 0}, {"w", 1}};
  bad_outcome = Outcome::kOutOfMemory;
  Poll("w", GpuSlots(2));
  Submit("s", Numbered("r", 5), {.micro_batch = 8});
  Play(100);
  EXPECT_EQ(Count(RunState::kFailed), 5);
  EXPECT_THAT(Get("r0").message, HasSubstr("micro-batch of 1"));
}

TEST_F(HealthTest, AGangBlamesTheSlotOfTheRankThatFailed) {
  bad_sites = {{"w", 3}};
  Poll("w", GpuSlots(4));
  Submit("s", Numbered("g", 5), {.ranks = 2});
  Play(20);
  EXPECT_THAT(scheduler().Workers().at(0).reason, HasSubstr("slot 3 is set aside"));
  Submit("wide", {"wide"}, {.ranks = 4});
  EXPECT_THAT(Why("wide"), HasSubstr("needs slots that are set aside"));
  EXPECT_FALSE(scheduler().IsInfeasible(Get("wide")));
  Play(3000);
  EXPECT_EQ(Count(RunState::kSucceeded), 5);
  EXPECT_THAT(ever_failed, ElementsAre("wide"));  // It cannot do without that slot.
}

TEST_F(HealthTest, ABrokenSweepFailsSoonAndKeepsNoSlotAside) {
  for (const int slots : {1, 2, 4}) {
    Restart({});
    Poll("w", CpuSlots(slots));
    const size_t earlier = started().size();
    Submit("s", Numbered("broken", 12));
    Play(60);
    EXPECT_EQ(Count(RunState::kFailed), 12) << slots;
    // For a moment, one of several slots may look worse than the others.
    EXPECT_LE(started().size() - earlier, slots == 1 ? 48U : 60U) << slots;
    EXPECT_LE(seconds_set_aside, slots == 1 ? 0 : 5) << slots;
    EXPECT_EQ(SetAside(), 0) << slots;
  }
}

TEST_F(HealthTest, ARunStopsAvoidingASlotThatWorksForOthers) {
  seconds_a_run = 1'000'000;
  Poll("w", CpuSlots(2));
  Submit("long", {"long"});
  Submit("s", {"broken"});
  Play(20);
  EXPECT_THAT(Why("broken"), HasSubstr("avoids slot 1"));
  Submit("t", {"fine"});
  Finish("fine");
  Play(3);
  EXPECT_EQ(Get("broken").attempts, 3);
}

TEST_F(HealthTest, ABadWorkerIsSetAsideWholeUntilItIsUndrainedRestartedOrTheLast) {
  bad_sites = {{"bad", 0}};
  const auto comes_back = [&](const std::function<void()>& event) {
    Restart({});
    Poll("good", CpuSlots(1));
    Poll("bad", CpuSlots(1));
    Submit("s", Numbered("r", 8));
    Play(8);
    EXPECT_EQ(scheduler().Workers().at(0).state, WorkerState::kSetAside);
    EXPECT_EQ(scheduler().pool().workers(), 1);
    event();
    EXPECT_EQ(scheduler().Workers().at(0).busy_slots, 1);
  };
  comes_back([&] { Apply(DrainWorkers{{"bad"}, true}); });
  comes_back([&] { Poll("bad", CpuSlots(1), "2"); });
  comes_back([&] { Apply(WorkerLeft{{"good", "1"}}); });
}

TEST_F(HealthTest, ARunThatFailedWithNowhereElseToGoIsQueuedAgainWhenItsSlotIsSetAside) {
  bad_sites = {{"bad", 0}};
  Poll("bad", CpuSlots(1));
  Submit("first", {"doomed"});
  Play(20);
  EXPECT_EQ(State("doomed"), RunState::kFailed);
  Poll("good", CpuSlots(1));
  Submit("s", Numbered("r", 4));
  Play(600);
  EXPECT_EQ(Count(RunState::kSucceeded), 5);
}

TEST_F(HealthTest, WhateverTheMixOnlyBrokenRunsFailAndAllEndInTime) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
    Restart({});
    const int sites = 2 + below(4);
    Poll("w", below(2) == 0 ? CpuSlots(sites) : SharedGpus(sites * (1 + below(3)), sites));
    const bool has_bad_site = seed % 3 > 0;
    bad_sites.clear();
    if (has_bad_site) bad_sites = {{"w", below(sites)}};
    seconds_a_run = 5 + below(60);
    const int healthy = below(16);
    const int broken = seed % 3 == 1 ? 0 : 1 + below(8);
    Names ids = Numbered(std::format("r{}-", seed), healthy);
    for (const std::string& id : Numbered("broken", broken)) {
      ids.insert(ids.begin() + below(ids.size() + 1), id);
    }
    Submit("s", ids);
    Play(healthy * seconds_a_run + 60 * broken + 60);
    EXPECT_EQ(Count(RunState::kSucceeded), healthy) << "seed " << seed;
    EXPECT_EQ(Count(RunState::kFailed), broken) << "seed " << seed;
    for (const std::string& id : Numbered("broken", broken)) {
      EXPECT_LE(Get(id).attempts, 20) << "seed " << seed;
    }
    EXPECT_TRUE(has_bad_site || SetAside() == 0) << "seed " << seed;
  }
}

}  // namespace
}  // namespace ablate::server
