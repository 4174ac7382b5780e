#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ablate/version.h"
#include "client/doctor/fleet.h"
#include "tests/support/messages.h"

namespace ablate::doctor {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Fleet = v1::ListWorkersResponse;

Fleet HealthyFleet() {
  Fleet fleet;
  fleet.set_free_bytes(1'000'000'000'000);
  fleet.set_version(ProductVersion());
  for (const char* name : {"a", "b"}) {
    v1::WorkerStatus& worker = *fleet.add_workers();
    worker.set_name(name);
    worker.set_slots(2);
    worker.set_state("ready");
    worker.set_free_bytes(fleet.free_bytes());
    worker.set_version(fleet.version());
  }
  return fleet;
}

// This host's clock is at 0 when it asks.
std::vector<std::string> Complaints(const Fleet& fleet, seconds round_trip = {}) {
  std::vector<std::string> complaints;
  for (const Finding& finding : CheckFleet(fleet, {}, round_trip)) {
    EXPECT_EQ(finding.remedy.empty(), finding.health == Health::kOk) << finding.text;
    if (finding.health == Health::kOk) continue;
    complaints.push_back((finding.health == Health::kProblem ? "! " : "") + finding.subject + ": " +
                         finding.text);
  }
  return complaints;
}

TEST(Doctor, HasNothingToSayOfAHealthyFleet) { EXPECT_THAT(Complaints(HealthyFleet()), IsEmpty()); }

TEST(Doctor, SaysWhoseClockIsOffAndInWhichDirection) {
  Fleet fleet = HealthyFleet();
  fleet.set_clock_ms(30'000);
  fleet.mutable_workers(0)->set_clock_ahead_ms(4'000);
  fleet.mutable_workers(1)->set_clock_ahead_ms(45'000);
  EXPECT_THAT(Complaints(fleet), ElementsAre("this host: 30s behind the coordinator's",
                                             "b: 45s ahead of the coordinator's"));
}

TEST(Doctor, DoesNotTakeASlowAnswerForAWrongClock) {
  Fleet fleet = HealthyFleet();
  fleet.set_clock_ms(12'000);
  EXPECT_THAT(Complaints(fleet, seconds(8)), IsEmpty());
}

TEST(Doctor, NamesFullDisksOtherVersionsAndWorkersSetAside) {
  Fleet fleet = HealthyFleet();
  fleet.mutable_workers(0)->set_free_bytes(1000);
  fleet.mutable_workers(0)->set_version("0.0.1");
  fleet.mutable_workers(1)->set_state("set_aside");
  fleet.mutable_workers(1)->set_reason("slot 0 is set aside");
  fleet.add_provisioning_problems("Slurm refused the job");
  EXPECT_THAT(Complaints(fleet),
              ElementsAre("! coordinator: Slurm refused the job", HasSubstr("a: has ablate 0.0.1"),
                          HasSubstr("! b: slot 0 is set aside"), HasSubstr("! a: ")));
}

TEST(Doctor, AJobThatWaitsInSlurmsQueueIsNoProblem) {
  Fleet fleet = HealthyFleet();
  fleet.add_provisioning_waits("Slurm has yet to grant 1 node: Priority");
  EXPECT_THAT(Complaints(fleet),
              ElementsAre("coordinator: Slurm has yet to grant 1 node: Priority"));
}

TEST(Doctor, PassesOverAWorkerThatHasNotCalledSinceARestart) {
  Fleet fleet = HealthyFleet();
  *fleet.mutable_workers(1) = test::MessageFrom<v1::WorkerStatus>("name: 'b' state: 'ready'");
  EXPECT_THAT(Complaints(fleet), IsEmpty());
}

}  // namespace
}  // namespace ablate::doctor
