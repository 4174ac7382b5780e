#include "client/render/service_status.h"

#include <algorithm>

namespace ablate {

int64_t SweepProgress::Count(std::string_view state) const {
  const auto found = runs_by_state.find(state);
  return found == runs_by_state.end() ? 0 : found->second;
}

int64_t SweepProgress::Total() const {
  int64_t total = 0;
  for (const auto& [state, count] : runs_by_state) total += count;
  return total;
}

int64_t SweepProgress::Unfinished() const {
  int64_t unfinished = 0;
  for (const auto& [state, count] : runs_by_state) unfinished += HasEnded(state) ? 0 : count;
  return unfinished;
}

int SweepProgress::PercentDone() const {
  if (steps_total <= 0) return 0;
  const double percent = 100 * static_cast<double>(steps_done) / static_cast<double>(steps_total);
  return static_cast<int>(std::clamp(percent, 0.0, 100.0));
}

bool HasEnded(std::string_view state) {
  return state == "succeeded" || state == "diverged" || state == "failed" || state == "cancelled";
}

}  // namespace ablate
