#include "server/scheduler/placement.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "common/core/mig.h"

namespace ablate::server {
namespace {

using Worker = WorkerPool::Worker;
using Shape = WorkerPool::Shape;

// On cores, as many as hold its threads, or all of a worker that has fewer.
int SlotsPerRank(const Fleet& fleet, const Demand& demand, int slots, int threads_per_slot) {
  if (fleet.device == kCuda || demand.threads == 0) return 1;
  return std::min((demand.threads - 1) / threads_per_slot + 1, slots);
}

int SlotsPerRank(const Fleet& fleet, const Demand& demand, const Offer& offer) {
  return SlotsPerRank(fleet, demand, offer.slots, offer.threads_per_slot);
}

bool TakesWholeGpus(const Fleet& fleet, const Demand& demand) {
  return demand.whole_gpus && fleet.device == kCuda && demand.device != kCpu;
}

bool Permits(const Demand& demand, bool allows_code, bool has_mig_slices) {
  return (allows_code || !demand.needs_code) &&
         (!has_mig_slices || demand.ranks == 1 || demand.device == kCpu);
}

bool RulesOut(const Demand& demand, const Worker& worker) {
  return !Permits(demand, worker.offer.allows_code, HasMigSlices(worker.offer.gpus)) ||
         demand.shunned_workers.contains(worker.id.name);
}

bool RulesOut(const Demand& demand, const Worker& worker, int slot) {
  return !demand.shunned_sites.empty() &&
         demand.shunned_sites.contains({worker.id.name, worker.offer.SiteOf(slot)});
}

bool Suits(const Fleet& fleet, const Demand& demand) {
  return (demand.device != kCuda || fleet.device == kCuda) &&
         (demand.device_model.empty() || demand.device_model == fleet.device_model);
}

int64_t CapacityWhenIdle(const Shape& shape, const Fleet& fleet, const Demand& demand) {
  if (!Permits(demand, shape.allows_code, shape.has_mig_slices)) return 0;
  if (TakesWholeGpus(fleet, demand)) return shape.sites_in_service;
  return shape.slots_in_service / SlotsPerRank(fleet, demand, shape.slots, shape.threads_per_slot);
}

int64_t CapacityWhenIdle(const WorkerPool& pool, const Fleet& fleet, const Demand& demand) {
  int64_t ranks = 0;
  for (const auto& [shape, workers] : fleet.shapes) {
    ranks += workers * CapacityWhenIdle(shape, fleet, demand);
  }
  std::set<std::string> touched = demand.shunned_workers;
  for (const Site& site : demand.shunned_sites) touched.insert(site.worker);
  for (const std::string& name : touched) {
    const Worker* worker = pool.Find(name);
    if (worker == nullptr || !fleet.Has(*worker)) continue;
    ranks -= CapacityWhenIdle(Shape::Of(*worker), fleet, demand);
    if (demand.shunned_workers.contains(name)) continue;
    ranks += CapacityWhenIdle(Shape::Of(*worker, demand.shunned_sites), fleet, demand);
  }
  return ranks;
}

std::vector<const Fleet*> FleetsFor(const WorkerPool& pool, const Demand& demand) {
  std::vector<const Fleet*> gpus;
  std::vector<const Fleet*> cpus;
  for (const auto& [key, fleet] : pool.fleets()) {
    if (Suits(fleet, demand) && CapacityWhenIdle(pool, fleet, demand) >= demand.ranks) {
      (fleet.device == kCuda ? gpus : cpus).push_back(&fleet);
    }
  }
  // A CPU run keeps a GPU idle, so it goes there only if it has nowhere else to go.
  if (demand.device == kCpu && !cpus.empty()) return cpus;
  gpus.insert(gpus.end(), cpus.begin(), cpus.end());
  return gpus;
}

bool IsLoopback(std::string_view address) {
  return address.starts_with("127.") || address.starts_with("::ffff:127.") || address == "::1";
}

std::string RendezvousHost(const Offer& first, int machines) {
  if (machines == 1) return std::string(kRendezvousOnOneHost);
  return IsLoopback(first.address) ? "" : first.address;
}

}  // namespace

Choices Placer::ChoicesFor(const Demand& demand) const {
  // Moving to another model only changes the rounding; staying on a bad worker fails the run.
  for (Choices choices{.demand = demand};;) {
    for (const bool keep_model : {true, false}) {
      choices.demand.device_model = keep_model ? demand.device_model : "";
      choices.fleets = FleetsFor(pool_, choices.demand);
      if (!choices.fleets.empty()) return choices;
    }
    if (!choices.demand.shunned_workers.empty()) {
      choices.demand.shunned_workers.clear();
    } else if (!choices.demand.shunned_sites.empty()) {
      choices.demand.shunned_sites.clear();
    } else {
      return choices;
    }
  }
}

bool CouldHold(const WorkerPool& pool, const Demand& demand) {
  return !FleetsFor(pool, demand).empty();
}

int64_t LargestGang(const WorkerPool& pool, const Demand& demand) {
  int64_t largest = 0;
  for (const auto& [key, fleet] : pool.fleets()) {
    if (!Suits(fleet, demand)) continue;
    int64_t ranks = 0;
    for (const auto& [shape, workers] : fleet.shapes) {
      Shape whole = shape;
      whole.slots_in_service = shape.slots;
      whole.sites_in_service = shape.sites;
      ranks += workers * CapacityWhenIdle(whole, fleet, demand);
    }
    largest = std::max(largest, ranks);
  }
  return largest;
}

bool Placer::EndRollCall(Time now) {
  return roll_call_end_ && *roll_call_end_ <= now && std::exchange(roll_call_end_, std::nullopt);
}

bool Placer::IsVacant(const Placement& placement) const {
  return std::ranges::all_of(placement.ranks, [&](const Rank& rank) {
    const auto& booked = pool_.Find(rank.worker.name)->booked;
    return std::ranges::none_of(rank.slots, [&](int slot) { return booked.contains(slot); });
  });
}

std::optional<Placement> Placer::Place(const Choices& choices,
                                       const std::vector<Crash>& crashes) const {
  if (crashes.empty()) return Place(choices);
  Choices other_worker = choices;
  Choices other_site = choices;
  for (const Crash& crash : crashes) {
    other_worker.demand.shunned_workers.insert(crash.site.worker);
    other_site.demand.shunned_sites.insert(crash.site);
  }
  if (auto placement = Place(other_worker)) return placement;
  if (auto placement = Place(other_site)) return placement;
  return Place(choices);
}

std::optional<Placement> Placer::Place(const Choices& choices) const {
  if (pool_.free_slots() < choices.demand.ranks) return std::nullopt;
  const auto cost = [](const Placement& one) { return std::pair(one.machines, one.tenants); };
  std::optional<Placement> best;
  for (const Fleet* fleet : choices.fleets) {
    if (best && (cost(*best) == std::pair(1, 0) || best->fleet->device != fleet->device)) break;
    const Room room(pool_, *fleet, choices.demand);
    if (!room.IsEnough()) continue;
    Placement placement = room.Place();
    if (!best || cost(placement) < cost(*best)) best = std::move(placement);
  }
  return best;
}

int64_t Room::Spot::capacity() const {
  return whole_gpus ? std::ssize(Seats()) : std::ssize(slots) / slots_per_rank;
}

std::vector<std::vector<int>> Room::Spot::Seats() const {
  const Offer& offer = worker->offer;
  std::vector<std::vector<int>> seats;
  if (whole_gpus) {
    std::map<int, size_t> available;  // By site.
    for (const int slot : slots) {
      std::vector<int> all = offer.SlotsOf(offer.SiteOf(slot));
      if (++available[all.front()] == all.size()) seats.push_back(std::move(all));
    }
    return seats;
  }
  std::vector<int> best_first = slots;
  if (offer.sites() < offer.slots) {
    std::ranges::stable_sort(best_first, {}, [&](int slot) { return worker->TenantsAt(slot); });
  }
  for (int64_t i = 0; i < std::ssize(slots) / slots_per_rank; ++i) {
    const auto first = best_first.begin() + i * slots_per_rank;
    std::ranges::sort(seats.emplace_back(first, first + slots_per_rank));
  }
  return seats;
}

Room::Room(const WorkerPool& pool, const Fleet& fleet, const Demand& demand)
    : pool_(pool), fleet_(fleet), demand_(demand) {
  for (const auto& [order, open] : fleet.open) {
    const auto [worker, free_slots] = open;
    if (free_slots < SlotsPerRank(fleet, demand, worker->offer) || RulesOut(demand, *worker)) {
      continue;
    }
    capacity_ += SpotOf(*worker).capacity();
    if (demand.ranks == 1 && IsEnough()) break;
  }
}

Placement Room::Place() const {
  struct Machine {
    int64_t capacity = 0;
    std::vector<const Spot*> spots;
  };
  std::map<std::pair<std::string_view, std::string_view>, Machine> machines;
  for (const auto& [name, spot] : spots_) {
    Machine& machine = machines[{spot.worker->offer.host, spot.worker->offer.address}];
    machine.capacity += spot.capacity();
    machine.spots.push_back(&spot);
  }
  std::multimap<int64_t, Machine*> by_capacity;
  for (auto& [key, machine] : machines) by_capacity.emplace(machine.capacity, &machine);

  Placement placement{.fleet = &fleet_, .threads = demand_.threads};
  const auto missing = [&] { return demand_.ranks - std::ssize(placement.ranks); };
  while (missing() > 0) {
    // The smallest machine that holds the rest, which keeps larger ones whole, or else the largest.
    const auto next = by_capacity.lower_bound(std::min(missing(), by_capacity.rbegin()->first));
    std::vector<const Spot*>& spots = by_capacity.extract(next).mapped()->spots;
    std::ranges::stable_sort(spots, std::greater(), &Spot::capacity);
    ++placement.machines;
    for (const Spot* spot : spots) {
      for (std::vector<int>& seat : spot->Seats()) {
        if (missing() == 0) break;
        placement.tenants += spot->worker->TenantsAt(seat.front());
        placement.ranks.push_back({spot->worker->id, std::move(seat)});
        const int share = spot->worker->offer.threads_per_slot;
        if (demand_.threads == 0 && (placement.threads == 0 || share < placement.threads)) {
          placement.threads = share;
        }
      }
    }
  }
  const Offer& first = spots_.at(placement.ranks.front().worker.name).worker->offer;
  placement.rendezvous_host = RendezvousHost(first, placement.machines);
  return placement;
}

Room::Spot& Room::SpotOf(const Worker& worker) {
  const auto [found, is_new] = spots_.try_emplace(worker.id.name);
  if (is_new) {
    const Offer& offer = worker.offer;
    found->second = {.worker = &worker,
                     .slots = worker.FreeSlots(),
                     .slots_per_rank = SlotsPerRank(fleet_, demand_, offer),
                     .whole_gpus = offer.sites() < offer.slots && TakesWholeGpus(fleet_, demand_)};
    std::erase_if(found->second.slots, [&](int slot) { return RulesOut(demand_, worker, slot); });
  }
  return found->second;
}

void Room::Count(const Attempt& attempt, bool present) {
  for (const Rank& rank : attempt.ranks) {
    if (rank.outcome) continue;
    const Worker& worker = *pool_.Find(rank.worker.name);
    if (!fleet_.Has(worker) || RulesOut(demand_, worker)) continue;
    Spot& spot = SpotOf(worker);
    capacity_ -= spot.capacity();
    for (const int slot : rank.slots) {
      if (!present) {
        std::erase(spot.slots, slot);
      } else if (worker.IsInService(slot) && !worker.promised.contains(slot) &&
                 !RulesOut(demand_, worker, slot)) {
        spot.slots.push_back(slot);
      }
    }
    capacity_ += spot.capacity();
  }
}

}  // namespace ablate::server
