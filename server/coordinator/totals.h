#pragma once

#include <memory>

#include "server/coordinator/batcher.h"
#include "server/scheduler/messages.h"

namespace prometheus {
class Collectable;
}  // namespace prometheus

namespace ablate::server {

// The counters and histograms. All their series exist from the start, and none is ever added or
// removed. Thread-safe.
class Totals {
 public:
  Totals();
  ~Totals();

  // Of a committed effect; most kinds count for nothing.
  void Count(const Effect& effect);
  void CountEndedRun(RunState state);
  void CountFailedCommit();
  void TimeCall(CallKind kind, Clock::duration time);
  void TimeCommit(Clock::duration time);
  void TimeWait(Clock::duration time);

  const prometheus::Collectable& collectable() const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace ablate::server
