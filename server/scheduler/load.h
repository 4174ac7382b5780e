#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/scheduler/model.h"

// What one needs to know in order to start workers and to let them go.
namespace ablate::server {

// Queued runs that ask the same of the workers.
struct Need {
  std::string device;
  int ranks = 1;
  int threads = 0;  // For each rank; 0 is one slot's share.
  bool needs_code = false;
  int64_t runs = 0;
};

struct Load {
  // Also those that wait out a back-off, but not those whose slots are being cleared for them.
  std::vector<Need> queued;
  std::vector<WorkerSummary> workers;
  int64_t progress = 0;  // Changes with every new checkpoint, result and evaluation.
};

}  // namespace ablate::server
