#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/rpc/connect_file.h"

namespace ablate::bench {

using Clock = std::chrono::steady_clock;

inline constexpr int kPointsInStep = 4;
inline constexpr int64_t kMostSteps = 200;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Workers of one slot, each with a connection of its own, that speak the real protocol. Each makes
// a little over five steps a second, reports as often as the coordinator says, and finishes a run
// after a random number of steps. They try again when a call fails.
class Fleet {
 public:
  struct Record {
    int working = 0;  // Workers with an acknowledged report, and no failed call since.
    int64_t reports = 0;
    int64_t points = 0;
    int64_t failed_calls = 0;
    // From sending a run's last report to hearing of the next run.
    std::vector<double> reassignment_seconds;
    std::map<std::string, int64_t> acknowledged_step;  // By run.
  };

  Fleet(const ConnectInfo& info, int workers);
  ~Fleet();

  // Of all that has happened so far. Thread-safe.
  Record record() const;

 private:
  class Worker;
  struct Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace ablate::bench
