#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/render/progress.h"
#include "client/render/service_status.h"
#include "common/rpc/gpu_usage.h"
#include "server/metrics/sweep_grid.h"

// All that `ablate watch` shows at one moment. See WatchResponse in monitor_service.proto.
namespace ablate::watch {

struct Sweep {
  explicit Sweep(server::SweepGrid grid)
      : progress{.name = grid.name,
                 .runs_by_state = std::move(grid.tally.runs_by_state),
                 .steps_done = grid.tally.steps_done,
                 .steps_total = grid.tally.steps_total},
        cells(std::move(grid.cells)),
        failures(std::move(grid.failures)) {}

  SweepProgress progress;  // It lists the running runs, and of the first queued one why it waits.
  std::vector<server::Cell> cells;
  std::vector<server::Failure> failures;
  std::optional<Seconds> time_left;
};

struct Worker {
  WorkerState summary;
  std::vector<GpuUsage> gpus;
};

struct Picture {
  std::vector<Sweep> sweeps;
  std::optional<std::vector<Worker>> workers;  // Unknown without a coordinator.
  std::string trouble;                         // With the coordinator, if there is any.
  std::vector<std::string> notices;
};

}  // namespace ablate::watch
