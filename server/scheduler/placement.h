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

Choices ChoicesFor(const WorkerPool& pool, const Demand& demand);

// Whether the slots in service could hold the demand, with all its wishes, if they were idle.
bool CouldHold(const WorkerPool& pool, const Demand& demand);

// The most ranks that one idle fleet with a suitable device would hold, with no slot set aside or
// shunned.
int64_t LargestGang(const WorkerPool& pool, const Demand& demand);

// In free slots, if there are enough.
std::optional<Placement> Place(const WorkerPool& pool, const Choices& choices);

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
