#pragma once

#include <chrono>
#include <optional>
#include <string>

namespace ablate {

// The Slurm job on one of whose nodes this process runs.
struct Allocation {
  std::string job;
  // This process's share of the node, which the affinity mask shows only where Slurm binds tasks.
  std::optional<int> cores;
  // Slurm tells jobs this from version 23.02 on. Before it, a job's script can.
  std::optional<std::chrono::system_clock::time_point> end;
};

// From the environment. Nothing outside a job, and in the shell that salloc opens on a login node.
std::optional<Allocation> FindAllocation();

// How long a worker with this much of its job left may train. At least half, so that a short wall
// time is not all spent on stopping.
std::chrono::milliseconds TimeToWork(std::chrono::milliseconds left,
                                     std::chrono::milliseconds save_time);

}  // namespace ablate
