#include "common/base/progress.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "common/base/duration.h"

namespace ablate {
namespace {

using namespace std::chrono_literals;

constexpr auto kLiveInterval = 200ms;
constexpr auto kNoteInterval = 10s;

}  // namespace

std::string ShortCount(int64_t count) {
  if (count < 1000) return std::to_string(count);
  double scaled = static_cast<double>(count) / 1000;
  std::string_view units = "KMBT";
  for (; scaled >= 999.95 && units.size() > 1; units.remove_prefix(1)) scaled /= 1000;
  return std::format("{:.1f}{}", scaled, units[0]);
}

ProgressNotes::ProgressNotes(const Reporter& reporter, std::string participle, int64_t total,
                             Amount earlier)
    : reporter_(reporter), participle_(std::move(participle)), total_(total), earlier_(earlier) {}

void ProgressNotes::Add(Amount more) {
  const std::scoped_lock lock(mutex_);
  added_.work += more.work;
  added_.tokens += more.tokens;
  const Clock::time_point now = Clock::now();
  if (now - reported_ < (reporter_.live ? kLiveInterval : kNoteInterval)) return;
  reported_ = now;
  const std::string line = Line(Seconds(now - start_).count());
  (reporter_.live ? reporter_.live : reporter_.note)(line);
}

std::string ProgressNotes::Line(double seconds) const {
  const int64_t done = std::min(earlier_.work + added_.work, total_);
  std::string line = std::format("{}% {}", 100 * done / std::max<int64_t>(total_, 1), participle_);
  if (added_.tokens > 0) {
    line += std::format(", {} tokens, {} a second", ShortCount(earlier_.tokens + added_.tokens),
                        ShortCount(std::llround(static_cast<double>(added_.tokens) / seconds)));
  }
  if (added_.work > 0) {
    const double rest = static_cast<double>(total_ - done) / static_cast<double>(added_.work);
    line += std::format(", {} left", DurationLabel(Seconds(seconds * rest)));
  }
  return line;
}

}  // namespace ablate
