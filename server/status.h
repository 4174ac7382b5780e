#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/scheduler/scheduler.h"
#include "server/store/store.h"

// See GetStatusResponse in sweep_service.proto.
namespace ablate::server {

struct RunStatus {
  std::string run;
  RunLabel label;
  RunState state = RunState::kQueued;
  int attempts = 0;
  int64_t step = 0;
  int64_t steps = 0;
  Metrics latest;
  std::string worker;
  std::string reason;
  int ranks = 1;
  bool infeasible = false;
};

struct SweepStatus {
  std::string name;
  int priority = 0;
  std::map<RunState, int64_t> runs_by_state;
  int64_t steps_done = 0;
  int64_t steps_total = 0;
  std::vector<RunStatus> runs;
};

struct Status {
  uint64_t revision = 0;
  std::vector<SweepStatus> sweeps;
  int workers = 0;
  int64_t slots = 0;
  std::vector<std::string> notices;
};

// Keeps each sweep's counts as its runs change, so that a status costs what it lists and not what
// is queued. Not thread-safe.
class StatusBoard {
 public:
  // `scheduler` outlives this, and every change to it is told to one of the next three.
  explicit StatusBoard(const Scheduler& scheduler);

  void RecountSweep(const std::string& name);
  void RemoveSweep(const std::string& name);
  void RecountRun(const std::string& id);

  // Of one sweep or, if `sweep` is empty, of all. Lists up to `max_runs` runs, and fewer if more
  // would not fit in one message. `obstacle`, unless empty, is the reason of every unfinished run.
  // Leaves the revision and the notices to the caller.
  Status Collect(Store& store, const std::string& sweep, int max_runs,
                 const std::string& obstacle) const;

  // The sweeps that have the run, each with its position there.
  std::vector<std::pair<std::string, int>> PlacesOf(const Run& run) const;
  // The sweeps with a run that has not ended, each with its first queued run or null.
  std::vector<std::pair<const SweepStatus*, const Run*>> Unfinished() const;

 private:
  static constexpr size_t kUrgencies = 4;

  struct Tally {
    // A run, and what it was when it was counted.
    struct Member {
      const Run* run = nullptr;
      Suite wanted;
      std::optional<RunState> state;
      int64_t steps_done = 0;
    };

    void Count(int position);

    SweepStatus summary;
    std::vector<Member> members;
    std::array<std::set<int>, kUrgencies> positions;  // In the order of listing.
  };

  const Scheduler& scheduler_;
  std::map<std::string, Tally> tallies_;
  std::unordered_multimap<const Run*, std::pair<Tally*, int>> places_;
};

}  // namespace ablate::server
