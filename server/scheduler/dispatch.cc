// Which run goes next, and which runs make way for it.
//
// No slot idles while a waiting run could use it. A run that goes ahead of a more deserving one of
// its priority, which found too little room, only borrows its slots: it makes way as soon as that
// lets the other start. So the room for a large gang only grows, without any estimate of how long
// runs take.

#include <algorithm>
#include <format>
#include <ranges>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

bool IsVacant(const WorkerPool& pool, const Placement& placement) {
  return std::ranges::all_of(placement.ranks, [&](const Rank& rank) {
    const auto& booked = pool.Find(rank.worker.name)->booked;
    return std::ranges::none_of(rank.slots, [&](int slot) { return booked.contains(slot); });
  });
}

struct PassedOver {
  const RunQueue::Head* head = nullptr;
  std::vector<const Fleet*> fleets;
};

// The first run of this priority that could have used the fleet, or "".
std::string FirstJumped(const std::vector<PassedOver>& passed, int priority, const Fleet* fleet) {
  for (const auto& [head, fleets] : passed) {
    if (head->priority == priority && std::ranges::count(fleets, fleet) > 0) return head->run->id;
  }
  return "";
}

}  // namespace

void Scheduler::Dispatch() {
  ReinstateDueSites();
  StartPromisedRuns();
  std::set<Demand> stuck;
  while (ServeNextRun(stuck)) {
  }
}

void Scheduler::StartPromisedRuns() {
  for (auto next = promised_.begin(); next != promised_.end();) {
    Entry& entry = *(next++)->second;
    if (IsVacant(pool_, *entry.promise)) {
      StartAttempt(entry, Placement(*entry.promise));
    } else if (pool_.free_slots() > 0) {
      if (const auto sooner = FindFreeRoom(entry, ChoicesFor(pool_, DemandOf(entry)))) {
        StartAttempt(entry, *sooner);
        next = promised_.begin();  // The slots that it gave up may serve another.
      }
    }
  }
}

// Starts one run or promises it slots, if any can be served. `stuck` holds the demands that have
// found no room.
bool Scheduler::ServeNextRun(std::set<Demand>& stuck) {
  const std::vector<RunQueue::Head> heads = queue_.Heads();
  std::vector<PassedOver> passed;
  for (const RunQueue::Head& head : heads) {
    Entry& entry = runs_.at(head.run->id);
    Choices choices = ChoicesFor(pool_, head.demand);
    if (choices.fleets.empty() || AwaitsItsModel(head.demand, choices)) continue;

    std::optional<Placement> placement;
    if (!stuck.contains(head.demand)) {
      placement = FindFreeRoom(entry, choices);
      if (!placement) placement = MakeRoom(head, choices);
    }
    if (!placement) {
      stuck.insert(head.demand);
      passed.push_back({&head, std::move(choices.fleets)});
      continue;
    }

    const bool is_vacant = IsVacant(pool_, *placement);
    // One that takes its slots back borrows nothing, or gangs could stop each other in a circle.
    const auto jumper = jumpers_.lower_bound({head.run->id, ""});
    const bool takes_back = !is_vacant && jumper != jumpers_.end() && jumper->first == head.run->id;
    entry.jumped = takes_back ? "" : FirstJumped(passed, head.priority, placement->fleet);
    if (is_vacant) {
      StartAttempt(entry, *placement);
    } else {
      Update(entry, [&](Run& /*run*/) { entry.promise = std::move(placement); });
    }
    queue_.SendToBack(head.sweep);
    return true;
  }
  return false;
}

bool Scheduler::AwaitsItsModel(const Demand& demand, const Choices& choices) const {
  return roll_call_end_ && demand.device_model != choices.demand.device_model;
}

std::optional<Placement> Scheduler::FindFreeRoom(const Entry& entry, const Choices& choices) const {
  if (const std::vector<Crash>& crashes = entry.run.crashed_on; !crashes.empty()) {
    Choices other_site = choices;
    for (const Crash& crash : crashes) other_site.demand.shunned_sites.insert(crash.site);
    Choices other_worker = choices;
    for (const Crash& crash : crashes)
      other_worker.demand.shunned_workers.insert(crash.site.worker);
    if (auto placement = Place(pool_, other_worker)) return placement;
    if (auto placement = Place(pool_, other_site)) return placement;
  }
  return Place(pool_, choices);
}

std::optional<Placement> Scheduler::MakeRoom(const RunQueue::Head& head, const Choices& choices) {
  std::vector<Room> rooms;
  std::vector<Entry*> counted;
  Room* enough = nullptr;
  const auto count_on = [&](Entry& victim) {
    if (rooms.empty()) {
      for (const Fleet* fleet : choices.fleets) rooms.emplace_back(pool_, *fleet, choices.demand);
    }
    counted.push_back(&victim);
    for (Room& room : rooms) {
      room.Add(*victim.run.attempt);
      if (enough == nullptr && room.IsEnough()) enough = &room;
    }
  };
  const auto gives_way = [&](const Entry& victim) {
    return victim.run.attempt->stop || PriorityOf(victim) < head.priority;
  };

  for (const auto& [order, victim] : victims_) {
    if (enough != nullptr || !gives_way(*victim)) break;
    count_on(*victim);
  }
  for (auto jumper = jumpers_.lower_bound({head.run->id, ""});
       enough == nullptr && jumper != jumpers_.end() && jumper->first == head.run->id; ++jumper) {
    Entry& victim = runs_.at(jumper->second);
    if (!gives_way(victim) && PriorityOf(victim) == head.priority) count_on(victim);
  }
  if (enough == nullptr) return std::nullopt;

  // Spares all that it can do without, the most deserving first.
  std::vector<Entry*> victims;
  for (Entry* victim : std::views::reverse(counted)) {
    enough->Remove(*victim->run.attempt);
    if (enough->IsEnough()) continue;
    enough->Add(*victim->run.attempt);
    victims.push_back(victim);
  }
  Placement placement = enough->Place();
  const std::string why = std::format("preempted by run {} of sweep {}", head.run->id, head.sweep);
  for (Entry* victim : victims) Update(*victim, [&](Run& run) { StopAttempt(run, why); });
  return placement;
}

}  // namespace ablate::server
