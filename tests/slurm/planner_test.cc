#include "server/slurm/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/slurm/made_up_cluster.h"

namespace ablate::slurm {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kRoundsInHalt = Planner::kHalt / MadeUpCluster::kRound;

Config GpuNodes(int max_nodes, int gpus = 2) {
  return {.gpus_per_node = gpus,
          .cores_per_node = gpus,
          .slots_per_node = gpus,
          .max_nodes = max_nodes,
          .idle_time = std::chrono::seconds(30),
          .start_timeout = std::chrono::seconds(60)};
}

TEST(Planner, AsksForWhatTheQueueNeedsAndGivesItBack) {
  MadeUpCluster cluster(GpuNodes(9));
  cluster.queue_rounds = 5;
  cluster.runs = {{1, 3}, {1, 3}, {5, 3}, {1, 3}};
  cluster.Pass(3);
  EXPECT_THAT(cluster.Waits(), ElementsAre("Slurm has yet to grant 4 nodes: PENDING."));
  cluster.Pass(20);
  EXPECT_THAT(cluster.asked, ElementsAre(3, 1));
  EXPECT_THAT(cluster.runs, IsEmpty());
  EXPECT_EQ(cluster.LiveNodes(), 0);
}

TEST(Planner, ClearsWaitingJobsForAGangThatNoneOfThemHolds) {
  MadeUpCluster cluster(GpuNodes(2));
  cluster.queue_rounds = 100;
  cluster.runs.assign(9, {1, 1});
  cluster.Pass(2);
  cluster.runs.push_back({4, 1});
  cluster.Pass(9);
  EXPECT_THAT(cluster.asked, ElementsAre(1, 1, 2));
  EXPECT_EQ(cluster.LiveNodes(), 2);
}

TEST(Planner, ARefusalHoldsBackOnlyJobsOfThatSize) {
  MadeUpCluster cluster(GpuNodes(4));
  cluster.widest_accepted = 1;
  cluster.runs = {{4, 1}, {1, 10 * kRoundsInHalt}};
  cluster.Pass(kRoundsInHalt);
  EXPECT_THAT(cluster.asked, ElementsAre(2, 1));
  EXPECT_THAT(cluster.Problems(), ElementsAre(HasSubstr("refused a job of 2 nodes: too wide.")));
  cluster.Pass(5);
  EXPECT_THAT(cluster.asked, ElementsAre(2, 1, 2));
}

TEST(Planner, HaltsWhenJobsComeToNothing) {
  for (const std::string cause : {"start_timeout", "workers had called", "raise wall_time"}) {
    MadeUpCluster cluster(GpuNodes(4));
    cluster.workers_call = cause == "raise wall_time";
    cluster.wall_rounds = cause == "start_timeout" ? 1000 : 3;
    cluster.runs_advance = false;
    cluster.runs = {{1, 1}};
    cluster.Pass(kRoundsInHalt);
    EXPECT_THAT(cluster.asked, ElementsAre(1, 1, 1)) << cause;
    EXPECT_THAT(cluster.Problems(),
                ElementsAre(testing::AllOf(HasSubstr("keep failing"), HasSubstr(cause))));
    cluster.workers_call = cluster.runs_advance = true;
    cluster.Pass(kRoundsInHalt);
    EXPECT_THAT(cluster.runs, IsEmpty());
    EXPECT_THAT(cluster.Problems(), IsEmpty());
  }
}

TEST(Planner, ASoundJobDoesNotExcuseThoseThatDie) {
  MadeUpCluster cluster(GpuNodes(4, /*gpus=*/1));
  cluster.runs = {{1, 1000}};
  cluster.Pass(9);
  cluster.workers_call = false;
  cluster.runs.push_back({1, 1});
  cluster.Pass(kRoundsInHalt);
  EXPECT_EQ(cluster.asked.size(), 1U + Planner::kFailuresToHalt);
}

TEST(Planner, ShortJobsThatGetSomewhereAreRenewed) {
  MadeUpCluster cluster(GpuNodes(2));
  cluster.wall_rounds = 3;
  cluster.runs = {{4, 10}};
  cluster.Pass(100);
  EXPECT_THAT(cluster.runs, IsEmpty());
  EXPECT_EQ(cluster.asked.size(), 10U);
}

TEST(Planner, KeepsJobsUntilAdoptedWorkersHaveCalledButNotOutdatedOnes) {
  Planner planner(GpuNodes(2));
  const std::vector<Job> jobs = {{.id = 1, .phase = JobPhase::kRunning},
                                 {.id = 2, .outdated = true}};
  const server::Load adopted{.workers = {{.name = "silent", .busy_slots = 1}}};
  EXPECT_THAT(planner.Decide(Time(0), jobs, adopted).cancel, IsEmpty());
  EXPECT_THAT(planner.Decide(Time(50'000), jobs, adopted).cancel, IsEmpty());
  EXPECT_THAT(planner.Decide(Time(50'001), {&jobs[1], 1}, {}).cancel,
              ElementsAre(testing::Field(&Release::job, 2U)));
}

TEST(Planner, SaysWhatNoJobCouldTake) {
  Planner planner({.cores_per_node = 8, .slots_per_node = 8, .max_nodes = 2});
  const server::Load load{.queued = {{.device = "cuda", .runs = 1},
                                     {.device = "cpu", .needs_code = true, .runs = 2},
                                     {.device = "cpu", .ranks = 5, .threads = 3, .runs = 1}}};
  EXPECT_THAT(planner.Decide(Time(0), {}, load).submit, IsEmpty());
  for (const char* words : {"set gpus_per_node", "2 queued runs: a variant in Python needs",
                            "a gang of 5 ranks needs 3 nodes, and max_nodes is 2"}) {
    EXPECT_THAT(planner.Problems(), Contains(HasSubstr(words)));
  }
}

void Disturb(MadeUpCluster& cluster, int fault, JobId id) {
  if (fault == 0) cluster.Restart();
  cluster.loses_answers = fault == 1;
  if (!cluster.jobs.contains(id) || cluster.jobs[id].job.phase == JobPhase::kEnded) return;
  if (fault == 2) cluster.Enter(id, JobPhase::kEnding, "CANCELLED");
  if (fault == 3) cluster.Enter(id, JobPhase::kEnded, "PREEMPTED");
  if (fault == 4) cluster.Enter(id, JobPhase::kWaiting, "PENDING");  // Requeued.
  if (fault == 5) cluster.Disconnect(id, 0);
}

TEST(Planner, UnderAnyFaultsKeepsItsLimitSparesRunsAndEndsWithNoJob) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const Config config = GpuNodes(1 + below(6), 1 + below(4));
    MadeUpCluster cluster(config);
    cluster.wall_rounds = 4 + below(30);
    for (int round = 0; round < 60; ++round) {
      cluster.queue_rounds = 1 + below(12);
      if (below(5) == 0) {
        const int ranks = below(2) == 0 ? 1 : 1 + below(config.max_nodes * config.slots_per_node);
        cluster.runs.insert(cluster.runs.end(), 1 + below(3), {ranks, 1 + below(8)});
      }
      Disturb(cluster, below(15), static_cast<JobId>(cluster.jobs.size()) - below(3));
      ASSERT_EQ(cluster.Pass(1), 0);
      ASSERT_LE(cluster.LiveNodes(), config.max_nodes);
    }
    cluster.loses_answers = false;
    for (int round = 0; !cluster.runs.empty(); ++round) {
      ASSERT_LT(round, 4 * kRoundsInHalt);
      ASSERT_EQ(cluster.Pass(1), 0);
      ASSERT_LE(cluster.LiveNodes(), config.max_nodes);
    }
    const size_t asked = cluster.asked.size();
    cluster.Pass(8);
    ASSERT_EQ(cluster.LiveNodes(), 0);
    ASSERT_EQ(cluster.asked.size(), asked);
  }
}

}  // namespace
}  // namespace ablate::slurm
