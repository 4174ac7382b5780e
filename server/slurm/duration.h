#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace ablate::slurm {

// 90s, 1h30m or 2d, or Slurm's 04:00:00, 2-12, 2-12:30 and 2-12:30:00. Not 30 or 4:00, which Slurm
// takes for minutes where people often mean seconds or hours.
std::optional<std::chrono::seconds> ParseDuration(std::string_view text);

// Such as 1h30m.
std::string DurationText(std::chrono::seconds duration);

}  // namespace ablate::slurm
