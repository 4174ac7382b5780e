#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ablate/v1/monitor_service.pb.h"
#include "common/base/duration.h"
#include "server/coordinator/status.h"
#include "server/store/cells.h"

// What a coordinator is doing at one moment: a copy, which other threads turn into metrics and into
// the pictures of `ablate watch`. Its size follows the work under way, never the work that is done.
namespace ablate::server {

// The points of one step.
struct Readings {
  std::optional<double> train_loss;
  std::optional<double> grad_norm;
  std::optional<double> lr;
  std::optional<double> tokens_per_second;
};

struct Listing {
  std::string sweep;
  RunLabel label;
};

// A run that has an attempt.
struct LiveRun {
  std::string id;
  std::shared_ptr<const std::vector<Listing>> listings;  // Never null.
  std::string worker;                                    // Of rank 0.
  int attempt = 0;
  int ranks = 0;
  int64_t step = 0;
  int64_t steps = 0;
  bool evaluating = false;
  Readings readings;
  std::optional<double> val_loss;  // The latest, which is mostly of an earlier step.
  // Both count from the attempt's start, or from the coordinator's, until there has been one.
  Seconds progress_age{};
  Seconds checkpoint_age{};
};

struct UnfinishedSweep {
  v1::SweepStatus summary;
  // Of its first queued run.
  std::string why_waiting;
  bool infeasible = false;
};

using GpuReadings = google::protobuf::RepeatedPtrField<v1::Gpu>;

struct LiveWorker {
  WorkerSummary summary;
  GpuReadings gpus;
};

struct Overview {
  std::map<RunState, int64_t> runs_by_state;  // A run counts once, whichever sweeps have it.
  Seconds longest_wait{};                     // Of the runs that are queued now.
  std::vector<UnfinishedSweep> sweeps;
  std::vector<LiveRun> runs;
  std::vector<LiveWorker> workers;
  int64_t free_slots = 0;
  std::string write_failure;
  std::vector<std::string> notices;
};

}  // namespace ablate::server
