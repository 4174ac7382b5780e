#include "server/scheduler/preemption.h"

#include <string>
#include <vector>

#include "tests/server/parts_fixture.h"

namespace ablate::server {
namespace {

using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

class PreemptionTest : public PartsTest {
 protected:
  PreemptionTest() { AddWorker("w", CpuSlots(4)); }

  void IndexAll() {
    for (auto& [id, entry] : runs) preemption.Index(entry, true);
  }

  // For the run "next". None if there is no room.
  std::vector<std::string> Victims(int ranks, int priority) const {
    const Choices choices = Placer(pool).ChoicesFor({.ranks = ranks});
    std::vector<std::string> ids;
    if (const auto clearance = preemption.MakeRoom("next", priority, choices)) {
      EXPECT_EQ(clearance->placement.ranks.size(), ranks);
      for (const Entry* victim : clearance->victims) ids.push_back(victim->run.id);
    }
    return ids;
  }

  Preemption preemption{runs, pool};
};

TEST_F(PreemptionTest, TheLowestGoFirstAndAllThatItCanDoWithoutAreSpared) {
  AddRunning("lowest", At("w", {0}), -2);
  AddRunning("wide", At("w", {1, 2}), -1);
  AddRunning("equal", At("w", {3}), 0);
  IndexAll();
  EXPECT_THAT(Victims(1, 0), UnorderedElementsAre("lowest"));
  EXPECT_THAT(Victims(2, 0), UnorderedElementsAre("wide"));
  EXPECT_THAT(Victims(3, 0), UnorderedElementsAre("lowest", "wide"));
  EXPECT_THAT(Victims(4, 0), IsEmpty());
  EXPECT_TRUE(preemption.IsOutranked(-1));
  EXPECT_FALSE(preemption.IsOutranked(0));
}

TEST_F(PreemptionTest, AnEqualMakesWayOnlyIfItIsLeavingOrWentAheadOfThatRun) {
  AddRunning("leaving", At("w", {0})).run.attempt->stop = true;
  AddRunning("borrower", At("w", {1})).jumped = "next";
  AddRunning("another's borrower", At("w", {2, 3})).jumped = "other";
  IndexAll();
  EXPECT_THAT(Victims(1, 0), UnorderedElementsAre("leaving"));
  EXPECT_THAT(Victims(2, 0), UnorderedElementsAre("leaving", "borrower"));
  EXPECT_THAT(Victims(3, 0), IsEmpty());
  EXPECT_TRUE(preemption.WasJumped("next"));
  preemption.Index(runs.at("borrower"), false);
  EXPECT_FALSE(preemption.WasJumped("next"));
}

TEST_F(PreemptionTest, PromisedSlotsServeNoOtherRunUntilThePromiseIsTakenBack) {
  AddRunning("first", At("w", {0, 1}), -2);
  AddRunning("second", At("w", {2, 3}), -1);
  IndexAll();
  Entry& waiting = AddRun("waiting");
  waiting.promise = Placement{.ranks = {At("w", {0, 1})}};
  preemption.Index(waiting, true);
  EXPECT_EQ(preemption.promised().size(), 1);
  EXPECT_THAT(Victims(1, 0), UnorderedElementsAre("second"));
  EXPECT_THAT(Victims(3, 0), IsEmpty());
  preemption.Index(waiting, false);
  EXPECT_THAT(preemption.promised(), IsEmpty());
  EXPECT_THAT(Victims(1, 0), UnorderedElementsAre("first"));
}

}  // namespace
}  // namespace ablate::server
