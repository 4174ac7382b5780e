#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// The protocol's messages are the one model of a status, from the coordinator's counts to the
// screen. These functions answer questions about a v1::SweepStatus or a v1::Tally.
namespace ablate {

// In the order in which they are shown.
inline constexpr std::array<std::string_view, 7> kRunStates = {
    "succeeded", "diverged", "failed", "cancelled", "running", "paused", "queued"};

// The most runs that a coordinator lists in one reply.
inline constexpr int kMaxListedRuns = 5000;

inline bool HasEnded(std::string_view state) {
  return state == "succeeded" || state == "diverged" || state == "failed" || state == "cancelled";
}

int64_t RunsIn(const auto& tally, std::string_view state) {
  const auto found = tally.runs_by_state().find(state);
  return found == tally.runs_by_state().end() ? 0 : found->second;
}

int64_t TotalRuns(const auto& tally) {
  int64_t total = 0;
  for (const auto& [state, count] : tally.runs_by_state()) total += count;
  return total;
}

int64_t UnfinishedRuns(const auto& tally) {
  int64_t unfinished = 0;
  for (const auto& [state, count] : tally.runs_by_state())
    unfinished += HasEnded(state) ? 0 : count;
  return unfinished;
}

// Of the steps, rounded down.
int PercentDone(const auto& tally) {
  if (tally.steps_total() <= 0) return 0;
  const double percent =
      100 * static_cast<double>(tally.steps_done()) / static_cast<double>(tally.steps_total());
  return static_cast<int>(std::clamp(percent, 0.0, 100.0));
}

}  // namespace ablate
