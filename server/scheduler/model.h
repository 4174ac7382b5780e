#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/events.h"
#include "ablate/run_spec.h"
#include "server/scheduler/suite.h"

// What the scheduler keeps track of. A run is a result that sweeps want, an attempt is one start of
// a run, and a rank is one process of an attempt. Attempts train a run until it has its result, and
// after that they evaluate its model.
namespace ablate::server {

// From any origin; it never goes back, and is never stored.
using Time = std::chrono::milliseconds;

inline constexpr std::string_view kAnyDevice = "auto";
inline constexpr std::string_view kCpu = "cpu";
inline constexpr std::string_view kCuda = "cuda";
// Where the ranks of a gang on one host meet.
inline constexpr std::string_view kRendezvousOnOneHost = "127.0.0.1";

enum class RunState { kQueued, kRunning, kPaused, kSucceeded, kDiverged, kFailed, kCancelled };

std::string_view StateName(RunState state);
// Throws Error for an unknown name.
RunState StateNamed(std::string_view name);

inline bool HasEnded(RunState state) {
  return state != RunState::kQueued && state != RunState::kRunning && state != RunState::kPaused;
}

// One life of a worker.
struct WorkerId {
  std::string name;
  std::string incarnation;
  bool operator==(const WorkerId&) const = default;
};

// What fails as one: a GPU with all its slots, or one slot of cores.
struct Site {
  std::string worker;
  int index = 0;  // That of its first slot.
  auto operator<=>(const Site&) const = default;
};

// What a worker says it can run.
struct Offer {
  std::string host;
  int slots = 0;
  std::string device;  // kCpu or kCuda.
  int threads_per_slot = 0;
  bool draining = false;  // It is shutting down.
  std::string address;    // Numeric. Workers share a machine if this and `host` are the same.
  std::string device_model;
  bool allows_code = false;
  std::string allocation;  // The Slurm job that it runs in, if any.
  std::string version;
  // The names of its GPUs, which the slots take in turn. Without any, each slot is a site.
  std::vector<std::string> gpus;

  int sites() const { return gpus.empty() ? slots : static_cast<int>(gpus.size()); }
  int SiteOf(int slot) const { return gpus.empty() ? slot : slot % sites(); }
  std::vector<int> SlotsOf(int site) const;
  // Such as "slot 2" or "GPU 5 (slots 1, 3)".
  std::string NameOfSite(int site) const;
  bool operator==(const Offer&) const = default;
};

// What differs from one of a worker's polls to the next. It is only shown: nothing is decided by it
// and nothing of it is stored.
struct Condition {
  Time clock_ahead{};  // Of the coordinator's.
  int64_t free_bytes = 0;
};

struct RankId {
  std::string run;
  int attempt = 0;
  int rank = 0;
  bool operator==(const RankId&) const = default;
};

struct Rank {
  WorkerId worker;
  std::vector<int> slots;  // It runs in the first; the others lend it their cores.
  // Set once it has finished while its gang goes on. It is then unlisted, and its slots are free.
  std::optional<Outcome> outcome;
  bool operator==(const Rank&) const = default;
};

int64_t SlotsHeld(const std::vector<Rank>& ranks);

struct Attempt {
  int number = 0;
  Execution execution;
  std::vector<Rank> ranks;
  bool stop = false;  // Its ranks are to save and leave.
  // Where rank 0 listens; see Assignment in worker_service.proto. The other ranks are listed once
  // the port is not 0.
  std::string rendezvous_host;
  int rendezvous_port = 0;
  Suite evaluations;        // Empty if it trains.
  bool shared_gpu = false;  // At some time, another attempt ran on its GPU too.
  bool operator==(const Attempt&) const = default;
};

struct Crash {
  Site site;
  bool counts = true;   // It cost a retry, which has not been given back.
  bool suspect = true;  // The fault may be the site's: no run has got anywhere on it since.
  bool operator==(const Crash&) const = default;
};

// Every field is stored, those of its attempt and ranks too.
struct Run {
  std::string id;
  int64_t steps = 0;
  Execution asked;    // By the latest submission.
  Execution settled;  // `asked`, with what earlier attempts have chosen or had to lower.
  RunState state = RunState::kQueued;
  int attempts = 0;
  int crashes = 0;  // Since its last new checkpoint.
  int64_t step = 0;
  int64_t saved_step = 0;
  std::string message;  // Why its last attempt failed.
  // Set while it runs, and while a paused or cancelled run is still saving.
  std::optional<Attempt> attempt;
  std::string device_model;  // Of its latest attempt.
  int result_attempt = 0;    // The one that ended its training, with a model or by divergence.
  Suite evaluated;
  bool needs_code = false;  // Its spec has a user's Python source.
  // Since its last new checkpoint, those that can be put down to one rank.
  std::vector<Crash> crashed_on;
  bool needs_whole_gpu = false;  // It has run out of a GPU's memory.

  bool has_result() const { return result_attempt > 0; }
  int training_attempts() const { return has_result() ? result_attempt : attempts; }
  // Of how a run was trained, evaluating keeps only the kind of device.
  Execution NextExecution() const {
    return has_result() ? Execution{.threads = asked.threads, .device = settled.device} : settled;
  }
  bool operator==(const Run&) const = default;
};

// Whether nothing is left to do for a sweep that wants the run with these evaluations.
bool Fulfils(const Run& run, const Suite& wanted);
// The state that such a sweep sees. The run's own is about the work that any sweep still wants.
RunState StateFor(const Run& run, const Suite& wanted);

// What users have asked of a sweep, or of one of its arms. An arm is only a name for some runs.
struct Hold {
  bool cancelled = false;
  bool paused = false;
  bool operator==(const Hold&) const = default;
};

struct Sweep {
  std::string name;
  bool cancelled = false;
  std::vector<std::string> runs;  // In the order they start in.
  int priority = 0;
  bool paused = false;
  std::vector<Suite> suites;                 // For each of the runs.
  std::vector<std::string> arms;             // For each of the runs.
  std::map<std::string, Hold> steered_arms;  // Any other arm is as the sweep is.
  bool operator==(const Sweep&) const = default;
};

enum class WorkerState {
  kReady,
  kDraining,  // A user drained it, or it is shutting down, and it still has ranks.
  kDrained,
  kSetAside,  // All its slots are.
};

// ready, draining, drained or set_aside.
std::string_view StateName(WorkerState state);

struct WorkerSummary {
  std::string name;
  Offer offer;  // Empty until it has called this coordinator.
  int busy_slots = 0;
  WorkerState state = WorkerState::kReady;
  std::string reason;  // Which of its slots are set aside, and why.
  Time silent{};
  Condition condition;
  int set_aside_slots = 0;  // But for those that are still busy.
};

struct HealthPolicy {
  int strikes = 3;  // The different runs that must fail at a site before it is set aside.
  // How long it then stays aside. That doubles each time, once a run that failed there has worked
  // elsewhere; until then the runs may be the ones that are broken.
  Time first_term{30'000};
  Time longest_term{30 * 60'000};
  // The crashes of one run that may cost no retry, between two of its checkpoints. So a broken run
  // fails in the end, whatever company it keeps.
  int max_pardons = 8;
};

struct SchedulerPolicy {
  Time lease{30'000};
  int max_retries = 3;        // After crashes with no new checkpoint between them.
  Time first_backoff{1'000};  // Doubles with each further crash.
  // If set, only the runs of this sweep start. Other sweeps keep their state, and wait.
  std::string only_sweep;
  HealthPolicy health;
  // Slurm starts workers as runs need them, so those at hand do not show what is feasible.
  bool elastic = false;
};

// All that outlives a coordinator.
struct Snapshot {
  std::vector<Run> runs;
  std::vector<Sweep> sweeps;         // The one that was submitted longest ago comes first.
  std::vector<std::string> drained;  // Workers' names, connected or not.
};

}  // namespace ablate::server
