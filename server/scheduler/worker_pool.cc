#include "server/scheduler/worker_pool.h"

#include <algorithm>

#include "common/core/mig.h"
#include "server/scheduler/put.h"

namespace ablate::server {
namespace {

constexpr size_t kRetiredToRemember = 4096;

}  // namespace

bool WorkerPool::Worker::TakesRuns() const {
  return offer.slots > 0 && !offer.draining && !drained;
}

bool WorkerPool::Worker::IsInService(int slot) const {
  return slot < offer.slots && !set_aside.contains(offer.SiteOf(slot));
}

std::vector<int> WorkerPool::Worker::FreeSlots() const {
  std::vector<int> slots;
  for (int slot = 0; slot < offer.slots; ++slot) {
    if (IsInService(slot) && !booked.contains(slot) && !promised.contains(slot)) {
      slots.push_back(slot);
    }
  }
  return slots;
}

int WorkerPool::Worker::TenantsAt(int slot) const {
  int tenants = 0;
  for (int each = offer.SiteOf(slot); each < offer.slots; each += offer.sites()) {
    tenants += booked.contains(each) || promised.contains(each) ? 1 : 0;
  }
  return tenants;
}

WorkerPool::Shape WorkerPool::Shape::Of(const Worker& worker, const std::set<Site>& without) {
  const Offer& offer = worker.offer;
  Shape shape{.slots = offer.slots,
              .threads_per_slot = offer.threads_per_slot,
              .allows_code = offer.allows_code,
              .sites = offer.sites(),
              .has_mig_slices = HasMigSlices(offer.gpus)};
  for (int slot = 0; slot < offer.slots; ++slot) {
    if (!worker.IsInService(slot)) continue;
    if (!without.empty() && without.contains({worker.id.name, offer.SiteOf(slot)})) continue;
    ++shape.slots_in_service;
    if (slot < shape.sites) ++shape.sites_in_service;
  }
  return shape;
}

bool WorkerPool::Fleet::Has(const Worker& worker) const {
  return worker.TakesRuns() && worker.offer.device == device &&
         worker.offer.device_model == device_model;
}

template <typename Change>
void WorkerPool::Update(Worker& worker, const Change& change) {
  const Fleets::key_type fleet{worker.offer.device, worker.offer.device_model};
  Index(worker, false);
  change(worker);
  Index(worker, true);
  const auto found = fleets_.find(fleet);
  if (found != fleets_.end() && found->second.shapes.empty()) fleets_.erase(found);
}

const WorkerPool::Worker* WorkerPool::Find(const std::string& name) const {
  const auto found = workers_.find(name);
  return found == workers_.end() ? nullptr : &found->second;
}

void WorkerPool::Admit(const WorkerId& id, const Offer& offer) {
  Update(workers_[id.name], [&](Worker& worker) {
    worker.id = id;
    worker.offer = offer;
    worker.drained = drained_.contains(id.name);
  });
}

void WorkerPool::Renew(const std::string& name, Time lease_end, const Condition& condition) {
  leases_.erase({std::exchange(workers_.at(name).lease_end, lease_end), name});
  leases_.emplace(lease_end, name);
  workers_.at(name).condition = condition;
}

void WorkerPool::Remove(const std::string& name) {
  Update(workers_.at(name), [&](Worker& worker) {
    leases_.erase({worker.lease_end, name});
    worker = {};
  });
  workers_.erase(name);
}

const WorkerPool::Worker* WorkerPool::FirstExpired(Time now) const {
  if (leases_.empty() || leases_.begin()->first > now) return nullptr;
  return Find(leases_.begin()->second);
}

void WorkerPool::Retire(const WorkerId& id) {
  if (!retired_.emplace(id.name, id.incarnation).second) return;
  retired_in_order_.emplace_back(id.name, id.incarnation);
  if (retired_in_order_.size() > kRetiredToRemember) {
    retired_.erase(retired_in_order_.front());
    retired_in_order_.pop_front();
  }
}

bool WorkerPool::IsRetired(const WorkerId& id) const {
  return retired_.contains({id.name, id.incarnation});
}

bool WorkerPool::SetDrained(const std::string& name, bool drained) {
  if (drained_.contains(name) == drained) return false;
  Put(drained_, name, drained);
  if (const auto found = workers_.find(name); found != workers_.end()) {
    Update(found->second, [&](Worker& worker) { worker.drained = drained; });
  }
  return true;
}

void WorkerPool::SetAside(const Site& site, bool set_aside) {
  Update(workers_.at(site.worker),
         [&](Worker& worker) { Put(worker.set_aside, site.index, set_aside); });
}

void WorkerPool::Book(const Rank& rank, const RankId& id) {
  Update(workers_.at(rank.worker.name), [&](Worker& worker) {
    for (const int slot : rank.slots) worker.booked[slot] = id;
  });
}

void WorkerPool::Release(const Rank& rank) {
  Update(workers_.at(rank.worker.name), [&](Worker& worker) {
    for (const int slot : rank.slots) worker.booked.erase(slot);
  });
}

void WorkerPool::SetPromised(const Rank& rank, const std::string& run, bool promised) {
  Update(workers_.at(rank.worker.name), [&](Worker& worker) {
    for (const int slot : rank.slots) Put(worker.promised, slot, run, promised);
  });
}

void WorkerPool::Index(const Worker& worker, bool present) {
  if (!worker.TakesRuns()) return;

  const Offer& offer = worker.offer;
  const int sign = present ? 1 : -1;
  const Shape shape = Shape::Of(worker);
  const std::vector<int> free = worker.FreeSlots();
  const auto free_slots = static_cast<int>(free.size());
  (shape.slots_in_service > 0 ? workers_in_service_ : workers_set_aside_) += sign;
  slots_ += int64_t{sign} * shape.slots_in_service;
  free_slots_ += int64_t{sign} * free_slots;

  Fleet& fleet = fleets_[{offer.device, offer.device_model}];
  fleet.device = offer.device;
  fleet.device_model = offer.device_model;
  fleet.shapes[shape] += sign;
  if (fleet.shapes.at(shape) == 0) fleet.shapes.erase(shape);

  const int64_t size = int64_t{free_slots} * (offer.device == kCuda ? 1 : offer.threads_per_slot);
  int tenants = offer.slots;
  for (const int slot : free) {
    tenants = std::min(tenants, worker.TenantsAt(slot));
    if (tenants == 0) break;
  }
  Put(fleet.open, {tenants, -size, worker.id.name}, {&worker, free_slots},
      present && free_slots > 0);
}

}  // namespace ablate::server
