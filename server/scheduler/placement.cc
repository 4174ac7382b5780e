#include "server/scheduler/placement.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace ablate::server {
namespace {

using Worker = WorkerPool::Worker;

// On cores, as many as hold its threads, or all of a worker that has fewer.
int SlotsPerRank(const Fleet& fleet, const Demand& demand, int slots, int threads_per_slot) {
  if (fleet.device == kCuda || demand.threads == 0) return 1;
  return std::min((demand.threads - 1) / threads_per_slot + 1, slots);
}

int SlotsPerRank(const Fleet& fleet, const Demand& demand, const Offer& offer) {
  return SlotsPerRank(fleet, demand, offer.slots, offer.threads_per_slot);
}

bool Permits(const Demand& demand, bool allows_code) { return allows_code || !demand.needs_code; }

bool RulesOut(const Demand& demand, const Worker& worker) {
  return !Permits(demand, worker.offer.allows_code) ||
         std::ranges::count(demand.shunned, worker.id.name) > 0;
}

bool Suits(const Fleet& fleet, const Demand& demand) {
  return (demand.device != kCuda || fleet.device == kCuda) &&
         (demand.device_model.empty() || demand.device_model == fleet.device_model);
}

int64_t CapacityWhenIdle(const WorkerPool& pool, const Fleet& fleet, const Demand& demand) {
  int64_t ranks = 0;
  for (const auto& [shape, workers] : fleet.shapes) {
    const auto [slots, threads_per_slot, allows_code] = shape;
    if (!Permits(demand, allows_code)) continue;
    ranks += int64_t{workers} * (slots / SlotsPerRank(fleet, demand, slots, threads_per_slot));
  }
  for (const std::string& name : demand.shunned) {
    const Worker* worker = pool.Find(name);
    if (worker != nullptr && fleet.Has(*worker) && Permits(demand, worker->offer.allows_code)) {
      ranks -= worker->offer.slots / SlotsPerRank(fleet, demand, worker->offer);
    }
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
  if (machines == 1) return "127.0.0.1";
  return IsLoopback(first.address) ? "" : first.address;
}

}  // namespace

Choices ChoicesFor(const WorkerPool& pool, const Demand& demand) {
  Choices choices;
  // Moving to another model only changes the rounding; staying on a bad worker fails the run.
  for (const bool shun : {true, false}) {
    for (const bool keep_model : {true, false}) {
      choices.demand = demand;
      if (!shun) choices.demand.shunned.clear();
      if (!keep_model) choices.demand.device_model.clear();
      choices.fleets = FleetsFor(pool, choices.demand);
      if (!choices.fleets.empty()) return choices;
    }
  }
  return choices;
}

int64_t LargestGang(const WorkerPool& pool, const Demand& demand) {
  int64_t largest = 0;
  for (const auto& [key, fleet] : pool.fleets()) {
    if (Suits(fleet, demand)) largest = std::max(largest, CapacityWhenIdle(pool, fleet, demand));
  }
  return largest;
}

std::optional<Placement> Place(const WorkerPool& pool, const Choices& choices) {
  if (pool.free_slots() < choices.demand.ranks) return std::nullopt;
  std::optional<Placement> best;
  for (const Fleet* fleet : choices.fleets) {
    if (best && (best->machines == 1 || best->fleet->device != fleet->device)) break;
    const Room room(pool, *fleet, choices.demand);
    if (!room.IsEnough()) continue;
    Placement placement = room.Place();
    if (!best || placement.machines < best->machines) best = std::move(placement);
  }
  return best;
}

Room::Room(const WorkerPool& pool, const Fleet& fleet, const Demand& demand)
    : pool_(pool), fleet_(fleet), demand_(demand) {
  for (const auto& [order, open] : fleet.open) {
    const auto [worker, free_slots] = open;
    if (free_slots < SlotsPerRank(fleet, demand, worker->offer) || RulesOut(demand, *worker)) {
      continue;
    }
    capacity_ += SpotOf(*worker).capacity();
    if (demand.ranks == 1) break;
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
      for (int64_t i = 0; i < spot->capacity() && missing() > 0; ++i) {
        const auto first = spot->slots.begin() + i * spot->slots_per_rank;
        placement.ranks.push_back({spot->worker->id, {first, first + spot->slots_per_rank}});
        std::ranges::sort(placement.ranks.back().slots);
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
    found->second = {&worker, worker.FreeSlots(), SlotsPerRank(fleet_, demand_, worker.offer)};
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
      } else if (slot < worker.offer.slots && !worker.promised.contains(slot)) {
        spot.slots.push_back(slot);
      }
    }
    capacity_ += spot.capacity();
  }
}

}  // namespace ablate::server
