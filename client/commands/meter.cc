#include "client/commands/meter.h"

#include <format>

#include "client/render/labels.h"
#include "common/base/duration.h"

namespace ablate {
namespace {

constexpr std::chrono::milliseconds kBetweenRedraws{200};
constexpr std::chrono::milliseconds kBetweenLogLines{30'000};

}  // namespace

void DownloadMeter::Show(const hub::FetchedFile& file, int64_t done, int64_t total) {
  const Clock::time_point now = Clock::now();
  if (file_.empty()) {
    start_ = now;
    done_at_start_ = done;
  }
  if (file.path == file_ && now - shown_ < (is_live_ ? kBetweenRedraws : kBetweenLogLines)) return;
  file_ = file.path;
  shown_ = now;

  std::string line = std::format("{} of {}", ReadableBytes(static_cast<double>(done)),
                                 ReadableBytes(static_cast<double>(total)));
  const double seconds = Seconds(now - start_).count();
  if (seconds >= 1 && done > done_at_start_) {
    const double rate = static_cast<double>(done - done_at_start_) / seconds;
    line += std::format(", {}/s, {} left", ReadableBytes(rate),
                        DurationLabel(Seconds(static_cast<double>(total - done) / rate)));
  }
  line += std::format(": fetching {}/{}", file.path.parent_path().filename().string(),
                      file.path.filename().string());
  if (is_live_) {
    ShowLiveLines({line});
  } else {
    Note(line);
  }
}

}  // namespace ablate
