#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/scheduler/load.h"
#include "server/slurm/config.h"
#include "server/slurm/job.h"

// Lays the queued runs out on the jobs that there are, to find which are needed and what is
// missing.
namespace ablate::slurm {

// What a job that has not ended can still give.
struct JobRoom {
  JobId job = 0;
  int nodes = 0;                // What it counts towards max_nodes.
  std::vector<int> free_slots;  // For each node that takes runs, or is yet to.
  bool busy = false;
  bool leaving = false;  // It will end by itself, and soon.
};

struct Fit {
  std::set<JobId> needed;
  std::vector<int> missing;  // The nodes of each job to ask for. All fit within max_nodes.
  // Jobs that run nothing, and whose nodes a run needs that no job could hold.
  std::set<JobId> in_the_way;
};

// The nodes that one such run takes.
int NodesFor(const Config& config, const server::Need& need);

// Why no job could ever take such a run, with the remedy. Empty if one could.
std::string WhyNever(const Config& config, const server::Need& need);

// Fills `rooms` in their order, with the widest runs first. A gang lies within one job, or some of
// its nodes would idle while the others wait in Slurm's queue. No missing job has a `barred` size.
Fit FitRuns(const Config& config, std::vector<server::Need> needs, std::vector<JobRoom> rooms,
            const std::set<int>& barred);

}  // namespace ablate::slurm
