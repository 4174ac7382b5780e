#pragma once

#include <string_view>

namespace ablate {

// Whether the metric rests on a clock, and so says nothing of a run that shared its GPU.
inline bool IsSpeed(std::string_view metric) {
  return metric.ends_with("_per_second") || metric == "peak_share";
}

}  // namespace ablate
