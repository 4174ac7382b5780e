#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "server/scheduler/model.h"

namespace ablate::server {

// The workers, their leases and their slots. Every operation is O(log workers), beside a walk over
// one worker's slots.
class WorkerPool {
 public:
  struct Worker {
    WorkerId id;
    // No slots while it is known only from stored attempts: it may be dead, so it gets no work.
    Offer offer;
    Condition condition;
    Time lease_end{};
    bool drained = false;
    std::set<int> set_aside;              // Sites.
    std::map<int, RankId> booked;         // By slot.
    std::map<int, std::string> promised;  // By slot, the run that gets it next.

    // Even if all its slots are set aside for now.
    bool TakesRuns() const;
    bool IsInService(int slot) const;
    // In service, and neither booked nor promised.
    std::vector<int> FreeSlots() const;
    // The slots of this one's site that are booked or promised.
    int TenantsAt(int slot) const;
  };

  // All that decides how many ranks of a run an idle worker of a fleet holds.
  struct Shape {
    int slots = 0;
    int threads_per_slot = 0;
    bool allows_code = false;
    int sites = 0;
    bool has_mig_slices = false;
    int slots_in_service = 0;
    int sites_in_service = 0;

    // As if the sites in `without` were set aside too.
    static Shape Of(const Worker& worker, const std::set<Site>& without = {});
    auto operator<=>(const Shape&) const = default;
  };

  // The workers that take runs and have one kind and model of device. A gang stays within one.
  struct Fleet {
    std::string device;
    std::string device_model;
    std::map<Shape, int> shapes;  // The number of workers of each.
    // Those with a free slot, with how many they have. Those whose emptiest GPU has the fewest
    // tenants come first, and then those with the most free threads or slots.
    std::map<std::tuple<int, int64_t, std::string>, std::pair<const Worker*, int>> open;

    bool Has(const Worker& worker) const;
  };

  using Fleets = std::map<std::pair<std::string, std::string>, Fleet>;

  const Worker* Find(const std::string& name) const;
  const std::map<std::string, Worker>& all() const { return workers_; }
  const Fleets& fleets() const { return fleets_; }

  // Adds the worker, or replaces its offer. Renew is due.
  void Admit(const WorkerId& id, const Offer& offer);
  void Renew(const std::string& name, Time lease_end, const Condition& condition = {});
  void Remove(const std::string& name);
  const Worker* FirstExpired(Time now) const;

  // Remembers for a while that this life is over, so that a late message cannot revive it.
  void Retire(const WorkerId& id);
  bool IsRetired(const WorkerId& id) const;

  // It holds for the name, whether a worker has it now or later. False if nothing changed.
  bool SetDrained(const std::string& name, bool drained);
  const std::set<std::string>& drained() const { return drained_; }

  // Takes the site's slots out of service, or puts them back. Their ranks stay.
  void SetAside(const Site& site, bool set_aside);

  void Book(const Rank& rank, const RankId& id);
  void Release(const Rank& rank);
  // Keeps the slots, booked or not, from all other runs, or no longer does.
  void SetPromised(const Rank& rank, const std::string& run, bool promised);

  // Of the workers that take runs, those with a slot in service and those without.
  int workers() const { return workers_in_service_; }
  int workers_set_aside() const { return workers_set_aside_; }
  // Those in service.
  int64_t slots() const { return slots_; }
  int64_t free_slots() const { return free_slots_; }

 private:
  // Keeps the indexes in step with `change`.
  template <typename Change>
  void Update(Worker& worker, const Change& change);
  // Enters the worker in the indexes or, before it changes, takes it out.
  void Index(const Worker& worker, bool present);

  std::map<std::string, Worker> workers_;
  Fleets fleets_;  // One stays in place for as long as it has a worker.
  std::set<std::pair<Time, std::string>> leases_;
  std::set<std::string> drained_;
  int workers_in_service_ = 0;
  int workers_set_aside_ = 0;
  int64_t slots_ = 0;
  int64_t free_slots_ = 0;
  std::set<std::pair<std::string, std::string>> retired_;
  std::deque<std::pair<std::string, std::string>> retired_in_order_;
};

}  // namespace ablate::server
