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

#include "ablate/v1/sweep_service.pb.h"
#include "server/scheduler/scheduler.h"
#include "server/store/cells.h"
#include "server/store/definition.h"

namespace ablate::server {

// For a message that names a run.
void FillLabel(const RunLabel& label, auto& message) {
  message.set_variant(label.variant);
  message.set_placement(label.placement);
  message.set_grid(label.grid);
  message.set_seed(label.seed);
  message.set_arm(label.arm);
}

// A status as far as memory has it. Its sweeps list no runs yet.
struct StatusDraft {
  struct Listed {
    int sweep = 0;  // Its index in the status.
    int position = 0;
    v1::RunStatus run;  // Without its label, its latest metrics and the end of its log.
  };

  v1::GetStatusResponse status;
  std::vector<Listed> runs;  // The most urgent first.
};

// Keeps each sweep's counts as its runs change, so that a status costs what it lists and not what
// is queued. Not thread-safe.
class StatusBoard {
 public:
  // `scheduler` outlives this, and every change to it is told to one of the next four.
  explicit StatusBoard(const Scheduler& scheduler);

  void RecountSweep(const std::string& name);
  void RemoveSweep(const std::string& name);
  void CountRunsFromReserve(const std::string& name, int64_t left);  // After a SweepExtended.
  void RecountRun(const std::string& id);

  // Due after RecountSweep, unless there are none.
  void SetReserve(const std::string& name, int64_t runs);
  // A sweep with runs in reserve and none unfinished. It is returned again only after one of its
  // runs has changed its state.
  std::optional<std::string> NextAtALook();

  // Of one sweep or, if `sweep` is empty, of all. Lists up to `max_runs` runs. `obstacle`, unless
  // empty, is the reason of every unfinished run. Leaves the revision and the notices to the
  // caller.
  StatusDraft Collect(const std::string& sweep, int max_runs, const std::string& obstacle) const;

  // The sweeps that have the run, each with its position there.
  std::vector<std::pair<std::string, int>> PlacesOf(const Run& run) const;
  // The sweeps with a run that has not ended, each with its first queued run or null.
  std::vector<std::pair<const v1::SweepStatus*, const Run*>> Unfinished() const;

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

    // Whether its state has changed.
    bool Count(int position);

    v1::SweepStatus summary;
    std::vector<Member> members;
    std::array<std::set<int>, kUrgencies> positions;  // In the order of listing.
  };

  void CountNewMembers(Tally& tally);

  const Scheduler& scheduler_;
  std::set<std::string> stirred_;  // Sweeps with a reserve, of which a run has changed its state.
  std::map<std::string, Tally> tallies_;
  std::unordered_multimap<const Run*, std::pair<Tally*, int>> places_;
};

}  // namespace ablate::server
