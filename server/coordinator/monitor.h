#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/coordinator/ledger.h"
#include "server/coordinator/overview.h"
#include "server/coordinator/totals.h"
#include "server/coordinator/worker_calls.h"

namespace ablate::server {

struct Validation {
  int64_t step = 0;
  double loss = 0;
};

// What one report tells of a run. It is made before the report reaches the coordinator's thread.
struct Pulse {
  explicit Pulse(const RankReport& report);

  RankId id;
  bool started = false;
  bool checkpointed = false;
  std::optional<int64_t> step;  // The last that was trained.
  Readings readings;
  std::optional<Validation> validation;  // The last.
};

// Keeps what the ledger has no need of: times, and the latest readings. All of it starts afresh
// with the coordinator. Not thread-safe.
class Monitor {
 public:
  // `totals` outlives this.
  Monitor(const Scheduler& scheduler, Totals& totals);

  // Effects count only once they are committed.
  void Note(const Effect& effect);
  void Commit(Clock::time_point now);
  void RollBack();

  // Of a report that has been committed. It costs one look-up.
  void Take(const Pulse& pulse);
  void TakeGpus(const std::string& worker, GpuReadings gpus);

  // The latest that the run's attempt has reported to this coordinator.
  std::optional<double> ValidationLoss(const std::string& run) const;
  int64_t attempts() const { return std::ssize(live_); }
  // Between transactions. It costs O(live runs + workers + sweeps).
  Overview Collect(Ledger& ledger);

 private:
  // The hash of a run's id, which takes less memory in a long queue.
  using RunKey = size_t;

  struct Transition {
    RunKey run = 0;
    RunState before = RunState::kQueued;
    RunState after = RunState::kQueued;
  };

  struct Vitals {
    int attempt = 0;
    Clock::time_point progressed_at;
    Clock::time_point saved_at;
    int64_t step = 0;
    Readings readings;
    std::optional<Validation> validation;
    std::shared_ptr<const std::vector<Listing>> listings;  // Read when first needed.
  };

  struct GpuReport {
    Clock::time_point time;
    GpuReadings gpus;
  };

  void Apply(const Transition& transition, Clock::time_point now);
  void Apply(const Effect& effect, Clock::time_point now);
  void Enqueue(RunKey run, Clock::time_point now);
  std::vector<LiveRun> CollectRuns(Ledger& ledger, Clock::time_point now);
  std::vector<LiveWorker> CollectWorkers(const Scheduler& scheduler, Clock::time_point now) const;

  Totals& totals_;
  std::vector<Transition> pending_transitions_;
  Effects pending_effects_;

  std::map<RunState, int64_t> runs_by_state_;
  std::unordered_map<RunKey, Clock::time_point> queued_at_;
  std::map<Clock::time_point, int64_t> queued_by_time_;
  std::unordered_map<std::string, Vitals> live_;  // By run.
  std::map<std::string, GpuReport> gpus_;         // By worker.
};

}  // namespace ablate::server
