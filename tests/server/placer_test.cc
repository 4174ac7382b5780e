#include <optional>
#include <string>
#include <vector>

#include "server/scheduler/placement.h"
#include "tests/server/parts_fixture.h"

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class PlacerTest : public PartsTest {
 protected:
  std::vector<Rank> RanksFor(const Demand& demand, const std::vector<Crash>& crashes = {}) const {
    return placer.Place(placer.ChoicesFor(demand), crashes).value_or(Placement()).ranks;
  }

  Placer placer{pool, Time(1000)};
};

TEST_F(PlacerTest, AGangTakesTheSmallestHostThatHoldsItOrNothing) {
  AddWorker("large", {.host = "a", .slots = 4, .device = "cpu", .threads_per_slot = 1});
  AddWorker("small", {.host = "b", .slots = 2, .device = "cpu", .threads_per_slot = 1});
  EXPECT_THAT(RanksFor({.ranks = 2}), ElementsAre(At("small", {0}), At("small", {1})));
  EXPECT_EQ(RanksFor({.ranks = 6}).size(), 6);
  EXPECT_THAT(placer.ChoicesFor({.ranks = 7}).fleets, IsEmpty());

  const Placement all = *placer.Place(placer.ChoicesFor({.ranks = 6}), {});
  EXPECT_TRUE(placer.IsVacant(all));
  AddRunning("other", At("large", {3}));
  EXPECT_FALSE(placer.IsVacant(all));
  EXPECT_THAT(RanksFor({.ranks = 6}), IsEmpty());
}

TEST_F(PlacerTest, AfterACrashItPrefersOtherWorkersThenOtherSlotsThenAny) {
  AddWorker("a", CpuSlots(2));
  AddWorker("b", CpuSlots(1));
  const std::vector<Crash> crashes = {{.site = {"a", 0}}};
  EXPECT_THAT(RanksFor({}), ElementsAre(At("a", {0})));
  for (const Rank& expected : {At("b", {0}), At("a", {1}), At("a", {0})}) {
    EXPECT_THAT(RanksFor({}, crashes), ElementsAre(expected));
    pool.Book(expected, {"other", 1, 0});
  }
}

TEST_F(PlacerTest, TheModelGivesWayBeforeAShunnedWorkerButNotDuringTheRollCall) {
  for (const std::string model : {"old", "new"}) {
    AddWorker(model, {.slots = 1, .device = "cuda", .threads_per_slot = 1, .device_model = model});
  }
  const Demand demand = {.device_model = "old", .shunned_workers = {"old"}};
  EXPECT_THAT(RanksFor(demand), ElementsAre(At("new", {0})));
  EXPECT_THAT(RanksFor({.device_model = "old", .shunned_workers = {"old", "new"}}),
              ElementsAre(At("old", {0})));

  EXPECT_FALSE(placer.EndRollCall(Time(999)));
  EXPECT_TRUE(placer.AwaitsItsModel(demand, placer.ChoicesFor(demand)));
  EXPECT_TRUE(placer.EndRollCall(Time(1000)));
  EXPECT_FALSE(placer.EndRollCall(Time(1001)));
  EXPECT_FALSE(placer.AwaitsItsModel(demand, placer.ChoicesFor(demand)));
}

}  // namespace
}  // namespace ablate::server
