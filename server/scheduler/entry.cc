#include "server/scheduler/entry.h"

#include <algorithm>
#include <limits>

namespace ablate::server {

int Entry::Priority() const {
  int priority = std::numeric_limits<int>::min();
  for (const Claim& claim : claims) priority = std::max(priority, claim.sweep->priority);
  return priority;
}

bool Entry::MayStart() const {
  return std::ranges::any_of(claims, &LiveSweep::may_start, &Claim::sweep);
}

RunState Entry::RevivedState() const {
  return std::ranges::all_of(claims, &Claim::paused) ? RunState::kPaused : RunState::kQueued;
}

Suite Entry::DueEvaluations() const {
  if (!run.has_result()) return {};
  Suite active;
  Suite paused;
  for (const Claim& claim : claims) {
    Suite& wanted = claim.paused() ? paused : active;
    if (claim.sweep->may_start) wanted = wanted.With(claim.wanted());
  }
  return (active.empty() ? paused : active).Without(run.evaluated);
}

void Entry::ForgetCrashes() {
  run.crashes = 0;
  run.message.clear();
  run.crashed_on.clear();
  if (!run.attempt) wake_at.reset();
}

}  // namespace ablate::server
