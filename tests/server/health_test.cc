#include "server/scheduler/health.h"

#include <functional>
#include <string>

#include "tests/server/parts_fixture.h"

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class BlameTest : public PartsTest {
 protected:
  void Update(Entry& entry, const RunChange& change) {
    health.Index(entry.run, false);
    change(entry.run);
    health.Index(entry.run, true);
  }

  Entry& Fail(const std::string& id, int slot, Outcome outcome = Outcome::kCrashed) {
    Entry& entry = runs.contains(id) ? runs.at(id) : AddRun(id);
    const Attempt attempt = {.execution = {.device = "cuda"}, .ranks = {At("w", {slot})}};
    const RankFinished report = {.report = {.outcome = outcome}, .micro_batch = 8};
    Update(entry, [&](server::Run& /*run*/) { health.Judge(entry, attempt, report, Time{}); });
    return entry;
  }

  const SchedulerPolicy policy;
  Effects effects;
  Health health{policy, runs, pool, effects, std::bind_front(&BlameTest::Update, this)};
};

TEST_F(BlameTest, ARunPaysForItsCrashesWithLongerWaitsUntilItFails) {
  AddWorker("w", CpuSlots(1));
  for (const int wait : {1000, 2000, 4000}) EXPECT_EQ(Fail("a", 0).wake_at, Time(wait));
  EXPECT_EQ(runs.at("a").run.state, RunState::kQueued);
  EXPECT_EQ(Fail("a", 0).run.state, RunState::kFailed);
  // The only slot is never to blame.
  for (const char* id : {"b", "c", "d"}) EXPECT_EQ(Fail(id, 0).run.crashes, 1);
}

TEST_F(BlameTest, ASiteThatFailsThreeRunsIsSetAsideAndGivesTheirRetriesBack) {
  AddWorker("w", CpuSlots(2));
  const Site site = {"w", 0};
  for (const char* id : {"a", "b"}) EXPECT_EQ(Fail(id, 0).run.crashes, 1);
  EXPECT_EQ(Fail("c", 0).run.crashes, 0);
  EXPECT_TRUE(health.SetAside(site, "ECC error\nand more", Time{}));
  EXPECT_THAT(health.WhySetAside(site), testing::EndsWith(": ECC error"));
  EXPECT_EQ(pool.slots(), 1);
  EXPECT_EQ(runs.at("a").run.crashes, 0);
  EXPECT_FALSE(runs.at("a").wake_at);
  EXPECT_THAT(health.DemandOf(runs.at("a").run).shunned_sites, ElementsAre(site));

  health.ReinstateDueSites(policy.health.first_term - Time(1));
  EXPECT_FALSE(health.CreditProgress({At("w", {1})}, {}));
  EXPECT_EQ(pool.slots(), 1);
  EXPECT_TRUE(health.CreditProgress({At("w", {0})}, {}));
  EXPECT_EQ(pool.slots(), 2);
  EXPECT_THAT(health.DemandOf(runs.at("a").run).shunned_sites, IsEmpty());
  EXPECT_EQ(AllOfKind<SiteSetAside>(effects).size(), 2);
}

TEST_F(BlameTest, AHalvedMicroBatchIsTriedWholeOnceOnAnotherGpu) {
  AddWorker("w", {.slots = 2, .device = "cuda", .threads_per_slot = 1});
  AddRun("a").run.settled.micro_batch = 8;
  const auto micro_batch_on = [&](int slot) {
    health.UndoDoubtfulHalving(runs.at("a"), {.ranks = {At("w", {slot})}});
    return runs.at("a").run.settled.micro_batch;
  };
  EXPECT_TRUE(health.DemandOf(Fail("a", 0, Outcome::kOutOfMemory).run).whole_gpus);
  EXPECT_EQ(micro_batch_on(0), 4);
  EXPECT_EQ(micro_batch_on(1), 8);
  EXPECT_EQ(Fail("a", 1, Outcome::kOutOfMemory).run.crashes, 0);
  EXPECT_EQ(micro_batch_on(1), 4);
}

}  // namespace
}  // namespace ablate::server
