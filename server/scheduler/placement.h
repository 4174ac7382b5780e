#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/scheduler/demand.h"
#include "server/scheduler/model.h"
#include "server/scheduler/worker_pool.h"

// Where a run's ranks go. Nothing here changes the pool.
namespace ablate::server {

using Fleet = WorkerPool::Fleet;

// What the workers at hand leave of a demand.
struct Choices {
  Demand demand;  // Without the wishes that had to give way.
  // Those that could hold it if they were idle, GPUs first. None if it is infeasible.
  std::vector<const Fleet*> fleets;
};

struct Placement {
  const Fleet* fleet = nullptr;
  std::vector<Rank> ranks;
  int threads = 0;
  int machines = 0;
  int tenants = 0;  // The other runs on its GPU.
  std::string rendezvous_host;
};

// Whether the slots in service could hold the demand, with all its wishes, if they were idle.
bool CouldHold(const WorkerPool& pool, const Demand& demand);

// The most ranks that one idle fleet with a suitable device would hold, with no slot set aside or
// shunned.
int64_t LargestGang(const WorkerPool& pool, const Demand& demand);

// Finds free slots for a run.
class Placer {
 public:
  // After a restart, workers that have not called yet may still be there until `roll_call_end`.
  explicit Placer(const WorkerPool& pool, std::optional<Time> roll_call_end = {})
      : pool_(pool), roll_call_end_(roll_call_end) {}

  Choices ChoicesFor(const Demand& demand) const;
  // Whether the choices are of another model of device, while the run's own may yet turn up.
  bool AwaitsItsModel(const Demand& demand, const Choices& choices) const {
    return roll_call_end_ && demand.device_model != choices.demand.device_model;
  }
  // True once, as the roll call ends.
  bool EndRollCall(Time now);

  // In free slots, if there are enough: on other workers than those of the crashes, else on other
  // sites, else anywhere.
  std::optional<Placement> Place(const Choices& choices, const std::vector<Crash>& crashes) const;
  // Whether no rank holds any of its slots.
  bool IsVacant(const Placement& placement) const;

 private:
  std::optional<Placement> Place(const Choices& choices) const;

  const WorkerPool& pool_;
  std::optional<Time> roll_call_end_;
};

// A fleet's free slots, with those of attempts that could make way. Making one costs a walk over
// the workers with a free slot; for a single rank, only as far as the first that holds it.
class Room {
 public:
  // The arguments must outlive it, unchanged.
  Room(const WorkerPool& pool, const Fleet& fleet, const Demand& demand);

  // Counts on the attempt's slots that are not promised to a run, or no longer does.
  void Add(const Attempt& attempt) { Count(attempt, true); }
  void Remove(const Attempt& attempt) { Count(attempt, false); }

  bool IsEnough() const { return capacity_ >= demand_.ranks; }
  // On as few machines as these slots allow. They must be enough.
  Placement Place() const;

 private:
  struct Spot {
    const WorkerPool::Worker* worker = nullptr;
    std::vector<int> slots;
    int slots_per_rank = 1;
    bool whole_gpus = false;  // A rank takes all the slots of a GPU.

    int64_t capacity() const;
    // The slots of each rank that it holds, the best first.
    std::vector<std::vector<int>> Seats() const;
  };

  Spot& SpotOf(const WorkerPool::Worker& worker);
  void Count(const Attempt& attempt, bool present);

  const WorkerPool& pool_;
  const Fleet& fleet_;
  const Demand& demand_;
  std::map<std::string_view, Spot> spots_;  // By worker.
  int64_t capacity_ = 0;                    // In ranks.
};

}  // namespace ablate::server
