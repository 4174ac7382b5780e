// Which run goes next, and which runs make way for it.
//
// No slot idles while a waiting run could use it. A run that goes ahead of a more deserving one of
// its priority, which found too little room, only borrows its slots: it makes way as soon as that
// lets the other start. So the room for a large gang only grows, without any estimate of how long
// runs take.

#include <algorithm>
#include <format>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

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
  health_.ReinstateDueSites(now_);
  StartPromisedRuns();
  std::set<Demand> stuck;
  while (ServeNextRun(stuck)) {
  }
}

void Scheduler::StartPromisedRuns() {
  const auto& promised = preemption_.promised();
  for (auto next = promised.begin(); next != promised.end();) {
    Entry& entry = *(next++)->second;
    if (placer_.IsVacant(*entry.promise)) {
      StartAttempt(entry, Placement(*entry.promise));
    } else if (pool_.free_slots() > 0) {
      const Choices choices = placer_.ChoicesFor(health_.DemandOf(entry.run));
      if (const auto sooner = placer_.Place(choices, entry.run.crashed_on)) {
        StartAttempt(entry, *sooner);
        next = promised.begin();  // The slots that it gave up may serve another.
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
    Choices choices = placer_.ChoicesFor(head.demand);
    if (choices.fleets.empty() || placer_.AwaitsItsModel(head.demand, choices)) continue;

    std::optional<Placement> placement;
    if (!stuck.contains(head.demand)) {
      placement = placer_.Place(choices, entry.run.crashed_on);
      if (!placement) placement = Preempt(head, choices);
    }
    if (!placement) {
      stuck.insert(head.demand);
      passed.push_back({&head, std::move(choices.fleets)});
      continue;
    }

    const bool is_vacant = placer_.IsVacant(*placement);
    // One that takes its slots back borrows nothing, or gangs could stop each other in a circle.
    const bool takes_back = !is_vacant && preemption_.WasJumped(head.run->id);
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

std::optional<Placement> Scheduler::Preempt(const RunQueue::Head& head, const Choices& choices) {
  auto clearance = preemption_.MakeRoom(head.run->id, head.priority, choices);
  if (!clearance) return std::nullopt;
  const std::string why = std::format("preempted by run {} of sweep {}", head.run->id, head.sweep);
  for (Entry* victim : clearance->victims) {
    Update(*victim, [&](Run& run) { StopAttempt(run, why); });
  }
  return std::move(clearance->placement);
}

}  // namespace ablate::server
