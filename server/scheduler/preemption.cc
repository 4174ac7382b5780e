#include "server/scheduler/preemption.h"

#include <algorithm>
#include <ranges>

#include "server/scheduler/put.h"

namespace ablate::server {

void Preemption::Index(Entry& entry, bool present) {
  const std::string& id = entry.run.id;
  if (entry.run.attempt) {
    IndexAsVictim(entry, present);
    if (entry.jumped.empty()) return;
    Put(jumpers_[entry.jumped], id, &entry, present);
    if (jumpers_[entry.jumped].empty()) jumpers_.erase(entry.jumped);
    return;
  }
  Put(promised_, {entry.Priority(), id}, &entry, present);
  for (const Rank& rank : entry.promise->ranks) pool_.SetPromised(rank, id, present);
  for (const Rank& rank : entry.promise->ranks) {
    for (const auto& [slot, tenant] : pool_.Find(rank.worker.name)->booked) {
      if (std::ranges::count(rank.slots, slot) > 0) IndexAsVictim(runs_.at(tenant.run), true);
    }
  }
}

void Preemption::IndexAsVictim(Entry& entry, bool present) {
  const Attempt& attempt = *entry.run.attempt;
  const auto has_slot_to_give = [&](const Rank& rank) {
    return !rank.outcome && std::ranges::any_of(rank.slots, [&](int slot) {
      return !pool_.Find(rank.worker.name)->promised.contains(slot);
    });
  };
  const VictimOrder order{!attempt.stop, entry.Priority(), SlotsHeld(attempt.ranks),
                          attempt.ranks.front().worker.name, entry.run.id};
  Put(victims_, order, &entry, present && std::ranges::any_of(attempt.ranks, has_slot_to_give));
}

std::optional<Preemption::Clearance> Preemption::MakeRoom(const std::string& run, int priority,
                                                          const Choices& choices) const {
  std::vector<Room> rooms;
  std::vector<Entry*> counted;
  Room* enough = nullptr;
  const auto count_on = [&](Entry* victim) {
    if (rooms.empty()) {
      for (const Fleet* fleet : choices.fleets) rooms.emplace_back(pool_, *fleet, choices.demand);
    }
    counted.push_back(victim);
    for (Room& room : rooms) {
      room.Add(*victim->run.attempt);
      if (enough == nullptr && room.IsEnough()) enough = &room;
    }
  };
  const auto gives_way = [&](const Entry* victim) {
    return victim->run.attempt->stop || victim->Priority() < priority;
  };

  for (const auto& [order, victim] : victims_) {
    if (enough != nullptr || !gives_way(victim)) break;
    count_on(victim);
  }
  if (WasJumped(run)) {
    for (const auto& [id, jumper] : jumpers_.at(run)) {
      if (enough != nullptr) break;
      if (!gives_way(jumper) && jumper->Priority() == priority) count_on(jumper);
    }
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
  return Clearance{enough->Place(), std::move(victims)};
}

}  // namespace ablate::server
