#include "common/base/duration.h"

#include <cmath>
#include <cstdint>
#include <format>

namespace ablate {

std::string DurationLabel(Seconds duration) {
  const int64_t seconds = std::llround(duration.count());
  const int64_t minutes = seconds / 60;
  const int64_t hours = minutes / 60;
  if (minutes == 0) return std::format("{}s", seconds);
  if (hours == 0) return std::format("{}m {:02}s", minutes, seconds % 60);
  if (hours < 24) return std::format("{}h {:02}m", hours, minutes % 60);
  return std::format("{}d {}h", hours / 24, hours % 24);
}

}  // namespace ablate
