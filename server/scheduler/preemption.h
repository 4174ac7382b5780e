#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "server/scheduler/entry.h"

namespace ablate::server {

// Which attempts make way for a run, and which runs have been promised slots. It stops nothing.
class Preemption {
 public:
  struct Clearance {
    Placement placement;
    std::vector<Entry*> victims;  // Each must leave, and together they are enough.
  };

  Preemption(Entries& runs, WorkerPool& pool) : runs_(runs), pool_(pool) {}

  // Enters the entry's attempt or promise or, before the entry changes, takes it out.
  void Index(Entry& entry, bool present);

  // Counts on attempts that are leaving anyway, are of a lower priority, or went ahead of the run.
  std::optional<Clearance> MakeRoom(const std::string& run, int priority,
                                    const Choices& choices) const;
  bool WasJumped(const std::string& run) const { return jumpers_.contains(run); }
  // Whether an attempt of a higher priority holds slots that are promised to nobody.
  bool IsOutranked(int priority) const {
    return !victims_.empty() && std::get<int>(victims_.rbegin()->first) > priority;
  }
  // By priority and id, the most urgent first.
  const auto& promised() const { return promised_; }

 private:
  // Those that are leaving anyway come first, then by priority, size and worker.
  using VictimOrder = std::tuple<bool, int, int64_t, std::string, std::string>;

  void IndexAsVictim(Entry& entry, bool present);

  Entries& runs_;
  WorkerPool& pool_;
  std::map<VictimOrder, Entry*> victims_;  // Attempts with a slot that is not promised.
  std::map<std::string, std::map<std::string, Entry*>> jumpers_;  // By `jumped`. None is empty.
  std::map<std::pair<int, std::string>, Entry*, std::greater<>> promised_;
};

}  // namespace ablate::server
