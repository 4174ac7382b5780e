#pragma once

#include <compare>
#include <set>
#include <string>

#include "server/scheduler/model.h"

namespace ablate::server {

// All that decides where a run can go. If one run finds no room, neither does another with the
// same demand.
struct Demand {
  std::string device;
  int ranks = 1;
  int threads = 0;          // For each rank; 0 is one slot's share.
  bool needs_code = false;  // Only workers that allow code will do.
  bool whole_gpus = false;  // If its ranks get GPUs, they share them with nothing.
  // The rest give way when the workers could not hold the run otherwise.
  std::string device_model;  // Empty for any.
  std::set<std::string> shunned_workers;
  std::set<Site> shunned_sites;

  auto operator<=>(const Demand&) const = default;
};

// Of the run's next attempt, without the wishes that may give way.
inline Demand FirmDemandOf(const Run& run) {
  const Execution next = run.NextExecution();
  return {.device = next.device,
          .ranks = next.ranks,
          .threads = next.threads,
          .needs_code = run.needs_code,
          .whole_gpus = next.ranks > 1};
}

}  // namespace ablate::server
