#include "common/base/progress.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

namespace ablate {
namespace {

using namespace std::chrono_literals;

constexpr auto kLiveInterval = 200ms;
constexpr auto kNoteInterval = 10s;

}  // namespace

void ProgressMeter::Show(const std::function<std::string(Seconds)>& line, bool at_once) {
  const auto now = std::chrono::steady_clock::now();
  if (!at_once && now - shown_ < (reporter_.live ? kLiveInterval : kNoteInterval)) return;
  shown_ = now;
  (reporter_.live ? reporter_.live : reporter_.note)(line(now - start_));
}

std::string ShortCount(int64_t count) {
  if (count < 1000) return std::to_string(count);
  double scaled = static_cast<double>(count) / 1000;
  std::string_view units = "KMBT";
  for (; scaled >= 999.95 && units.size() > 1; units.remove_prefix(1)) scaled /= 1000;
  return std::format("{:.1f}{}", scaled, units[0]);
}

ProgressNotes::ProgressNotes(const Reporter& reporter, std::string participle, int64_t total,
                             Amount earlier)
    : meter_(reporter), participle_(std::move(participle)), total_(total), earlier_(earlier) {}

void ProgressNotes::Add(Amount more) {
  const MutexLock lock(mutex_);
  added_.work += more.work;
  added_.tokens += more.tokens;
  meter_.Show([this, added = added_](Seconds elapsed) { return Line(added, elapsed.count()); });
}

std::string ProgressNotes::Line(Amount added, double seconds) const {
  const int64_t done = std::min(earlier_.work + added.work, total_);
  std::string line = std::format("{}% {}", 100 * done / std::max<int64_t>(total_, 1), participle_);
  if (added.tokens > 0) {
    line += std::format(", {} tokens, {} a second", ShortCount(earlier_.tokens + added.tokens),
                        ShortCount(std::llround(static_cast<double>(added.tokens) / seconds)));
  }
  if (added.work > 0) {
    const double rest = static_cast<double>(total_ - done) / static_cast<double>(added.work);
    line += std::format(", {} left", DurationLabel(Seconds(seconds * rest)));
  }
  return line;
}

}  // namespace ablate
