#include "server/scheduler/slot_health.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class SlotHealthTest : public ::testing::Test {
 protected:
  SlotHealthTest() {
    for (const char* run : {"a", "b", "c"}) health.SetWitness(site, run, true);
  }

  // Sets it aside at time 0, lets it serve, and returns for how many seconds.
  int64_t Term() {
    EXPECT_TRUE(health.SetAside(site, Time{}, "cause"));
    const Time until = health.set_aside().begin()->first;
    EXPECT_THAT(health.Due(until - Time(1)), IsEmpty());
    EXPECT_THAT(health.Due(until), ElementsAre(site));
    health.Release(site);
    return until.count() / 1000;
  }

  const Site site{"w", 2};
  SlotHealth health{{.longest_term = Time(100'000)}};
};

TEST_F(SlotHealthTest, OnlyDifferentRunsCondemnASite) {
  const Site other{"w", 1};
  for (int i = 0; i < 5; ++i) health.SetWitness(other, "a", true);
  EXPECT_FALSE(health.WouldCondemn(other, "b"));
  EXPECT_THAT(health.Doubtful(), ElementsAre(site));
  health.SetWitness(other, "b", true);
  EXPECT_FALSE(health.WouldCondemn(other, "b"));
  EXPECT_TRUE(health.WouldCondemn(other, "c"));
  EXPECT_THAT(health.Doubtful(), ElementsAre(other, site));
}

TEST_F(SlotHealthTest, TermsGrowOnlyOnceARunHasWorkedElsewhereAndUpToALimit) {
  for (const int64_t seconds : {30, 30}) EXPECT_EQ(Term(), seconds);
  health.Confirm(site);
  for (const int64_t seconds : {30, 60, 100, 100}) EXPECT_EQ(Term(), seconds);
  health.Reset(site);
  EXPECT_EQ(Term(), 30);
}

TEST_F(SlotHealthTest, FailuresUnderWayDoNotLengthenATerm) {
  health.SetAside(site, Time{}, "first");
  EXPECT_FALSE(health.SetAside(site, Time(5000), "second"));
  EXPECT_EQ(health.Cause(site), "first");
  EXPECT_THAT(health.Due(Time(30'000)), ElementsAre(site));
}

TEST_F(SlotHealthTest, ATermEndsEarlyIfAWitnessWithdrawsButNotIfItIsConfirmed) {
  health.SetAside(site, Time{}, "cause");
  health.SetWitness(site, "a", false);
  health.Confirm(site);
  EXPECT_THAT(health.Due(Time{}), IsEmpty());
  health.SetWitness(site, "b", false);
  EXPECT_THAT(health.Due(Time{}), ElementsAre(site));
}

TEST_F(SlotHealthTest, ASiteThatNothingSpeaksAgainstIsForgotten) {
  health.SetWitness({"w2", 0}, "a", true);
  health.Confirm(site);
  for (const char* run : {"a", "b", "c"}) health.SetWitness(site, run, false);
  EXPECT_THAT(health.RecordedAt("w"), ElementsAre(site));
  EXPECT_FALSE(health.Reset(site));
  EXPECT_THAT(health.RecordedAt("w"), IsEmpty());
}

}  // namespace
}  // namespace ablate::server
