#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ablate/version.h"
#include "client/doctor/fleet.h"

namespace ablate::doctor {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

WorkerList HealthyFleet() {
  WorkerList fleet = {.free_bytes = 1'000'000'000'000, .version = std::string(ProductVersion())};
  for (const char* name : {"a", "b"}) {
    fleet.workers.push_back({.name = name,
                             .slots = 2,
                             .state = "ready",
                             .free_bytes = fleet.free_bytes,
                             .version = fleet.version});
  }
  return fleet;
}

std::vector<std::string> Complaints(const WorkerList& fleet,
                                    const std::vector<std::string>& notices = {}) {
  std::vector<std::string> complaints;
  for (const Finding& finding : CheckFleet(fleet, notices)) {
    EXPECT_EQ(finding.remedy.empty(), finding.health == Health::kOk) << finding.text;
    if (finding.health == Health::kOk) continue;
    complaints.push_back((finding.health == Health::kProblem ? "! " : "") + finding.subject + ": " +
                         finding.text);
  }
  return complaints;
}

TEST(Doctor, HasNothingToSayOfAHealthyFleet) { EXPECT_THAT(Complaints(HealthyFleet()), IsEmpty()); }

TEST(Doctor, SaysWhoseClockIsOffAndInWhichDirection) {
  WorkerList fleet = HealthyFleet();
  fleet.clock_ahead = seconds(30);
  fleet.workers[0].clock_ahead = seconds(4);
  fleet.workers[1].clock_ahead = seconds(45);
  EXPECT_THAT(Complaints(fleet), ElementsAre("this host: 30s behind the coordinator's",
                                             "b: 45s ahead of the coordinator's"));
}

TEST(Doctor, DoesNotTakeASlowAnswerForAWrongClock) {
  WorkerList fleet = HealthyFleet();
  fleet.clock_ahead = fleet.round_trip = seconds(8);
  EXPECT_THAT(Complaints(fleet), IsEmpty());
}

TEST(Doctor, NamesFullDisksOtherVersionsAndWorkersSetAside) {
  WorkerList fleet = HealthyFleet();
  fleet.workers[0].free_bytes = 1000;
  fleet.workers[0].version = "0.0.1";
  fleet.workers[1].state = "set_aside";
  fleet.workers[1].reason = "slot 0 is set aside";
  EXPECT_THAT(Complaints(fleet, {"On worker b, slot 0 is set aside", "Slurm refused the job"}),
              ElementsAre("! coordinator: Slurm refused the job", HasSubstr("a: has ablate 0.0.1"),
                          HasSubstr("! b: slot 0 is set aside"), HasSubstr("! a: ")));
}

TEST(Doctor, AJobThatWaitsInSlurmsQueueIsNoProblem) {
  EXPECT_THAT(Complaints(HealthyFleet(), {"Slurm has yet to grant 1 node: Priority"}),
              ElementsAre("coordinator: Slurm has yet to grant 1 node: Priority"));
}

TEST(Doctor, PassesOverAWorkerThatHasNotCalledSinceARestart) {
  WorkerList fleet = HealthyFleet();
  fleet.workers[1] = {.name = "b", .state = "ready"};
  EXPECT_THAT(Complaints(fleet), IsEmpty());
}

}  // namespace
}  // namespace ablate::doctor
