#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/scheduler/demand.h"
#include "server/scheduler/entry.h"

namespace ablate::server {

// Orders the waiting runs: by their sweep's priority, then the sweep that holds the fewest slots,
// then the one whose last start is longest ago, and within a sweep by position. Runs wait in a lane
// for each demand, so that those that find no room are passed over all at once. Every operation is
// O(log n) for each lane that it touches.
class RunQueue {
 public:
  struct Head {
    std::string sweep;
    int priority = 0;
    const Run* run = nullptr;
    Demand demand;
  };

  // Comes before all else about a sweep, and sends it to the back.
  void SetPriority(const std::string& sweep, int priority);
  // It must have no run here.
  void RemoveSweep(const std::string& sweep) { lines_.erase(sweep); }
  // Puts the sweep behind its equals.
  void SendToBack(const std::string& sweep);
  // Adds to the slots that the sweep holds; `slots` may be negative.
  void Charge(const std::string& sweep, int64_t slots);

  void Index(const Claim& claim, const Demand& demand, const Run& run, bool present);

  // The next run of each lane, the most deserving first.
  std::vector<Head> Heads() const;

 private:
  // The smaller is the more deserving. No two sweeps have the same turn.
  struct Standing {
    int64_t minus_priority = 0;
    int64_t slots = 0;
    uint64_t turn = 0;
    auto operator<=>(const Standing&) const = default;
  };

  struct Line {
    Standing standing;
    std::map<Demand, std::map<int64_t, const Run*>> lanes;  // None is empty.
  };

  void Move(Line& line, const Standing& standing);

  std::map<std::string, Line> lines_;
  std::map<Demand, std::map<Standing, std::string>> sweeps_by_lane_;  // None is empty.
  uint64_t last_turn_ = 0;
};

}  // namespace ablate::server
