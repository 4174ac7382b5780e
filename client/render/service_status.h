#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ablate {

// In the order in which they are shown.
inline constexpr std::array<std::string_view, 7> kRunStates = {
    "succeeded", "diverged", "failed", "cancelled", "running", "paused", "queued"};

bool HasEnded(std::string_view state);

// The most runs that a coordinator lists in one reply.
inline constexpr int kMaxListedRuns = 5000;

struct RunProgress {
  std::string run;
  std::string variant;
  std::string placement;
  uint64_t seed = 0;
  std::string grid = "{}";
  std::string state;
  int attempts = 0;
  int64_t step = 0;
  int64_t steps = 0;
  std::optional<double> train_loss;
  std::optional<double> tokens_per_second;
  std::string worker;
  std::string reason;  // Why it waits; or why it failed, and on further lines how its log ends.
  int ranks = 0;       // 0 if unknown: the database has it only for a run that has started.
  bool infeasible =
      false;  // It is queued, and the workers could not hold it even if all were idle.
};

struct SweepProgress {
  std::string name;
  std::map<std::string, int64_t, std::less<>> runs_by_state;
  int64_t steps_done = 0;  // A run that has ended counts as done.
  int64_t steps_total = 0;
  std::vector<RunProgress> runs;  // Perhaps not all: running ones first, then failed and queued.
  int priority = 0;
  int64_t runs_in_reserve = 0;  // With adaptive seeds. Nothing else here counts them.

  int64_t Count(std::string_view state) const;
  int64_t Total() const;
  int64_t Unfinished() const;
  // Of the steps, rounded down.
  int PercentDone() const;
};

struct ServiceStatus {
  uint64_t revision = 0;
  std::vector<SweepProgress> sweeps;
  int workers = 0;
  int slots = 0;
  std::vector<std::string> notices;  // About the service itself, such as a refusal of Slurm's.
};

struct WorkerState {
  std::string name;
  std::string host;
  std::string device;
  std::string device_model;
  int64_t slots = 0;
  int64_t busy_slots = 0;
  int64_t threads_per_slot = 0;
  std::string state;   // ready, draining, drained or set_aside.
  std::string reason;  // Which of its slots are set aside, and why.
  std::chrono::milliseconds silent{0};
  bool allows_code = false;
  // Of the coordinator's, at its last poll; too low by the time that the poll took to arrive.
  std::chrono::milliseconds clock_ahead{0};
  int64_t free_bytes = 0;  // Where its folder is.
  std::string allocation;  // The Slurm job that it runs in, if any.
  std::string version;
  std::vector<std::string> gpus;  // Their names.
  int64_t set_aside_slots = 0;
};

// The machines of a service. After a restart of the coordinator, a worker that has not called yet
// has no slots, and nothing else is known of it but its name, busy slots and state.
struct WorkerList {
  std::vector<WorkerState> workers;
  // The rest is about the coordinator. Its clock is compared with the caller's, to within half the
  // round trip, which for a connection's first call includes connecting.
  std::chrono::milliseconds clock_ahead{0};
  std::chrono::milliseconds round_trip{0};
  int64_t free_bytes = 0;
  std::string version;
};

}  // namespace ablate
