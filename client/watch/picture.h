#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ablate/v1/monitor_service.pb.h"
#include "ablate/v1/sweep_service.pb.h"
#include "client/render/progress.h"
#include "common/rpc/status.h"

// All that `ablate watch` shows at one moment.
namespace ablate::watch {

struct Sweep {
  explicit Sweep(v1::WatchedSweep watched);

  v1::WatchedSweep grid;
  // The same as a status. It lists the running runs, and of the first queued one why it waits.
  v1::SweepStatus progress;
  std::optional<Seconds> time_left;
};

struct Picture {
  std::vector<Sweep> sweeps;
  std::optional<std::vector<v1::WatchedWorker>> workers;  // Unknown without a coordinator.
  std::string trouble;                                    // With the coordinator, if there is any.
  std::vector<std::string> notices;
};

}  // namespace ablate::watch
