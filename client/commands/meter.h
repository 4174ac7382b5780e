#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>

#include "client/data/hub/fetch.h"
#include "client/render/note.h"

namespace ablate {

// A download's progress on standard error. A terminal has one line that is redrawn; a log gets one
// for each file, and one now and then.
class DownloadMeter {
 public:
  // `done` and `total` are bytes, over all files.
  void Show(const hub::FetchedFile& file, int64_t done, int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_live_ = TerminalSize().has_value();
  std::filesystem::path file_;
  Clock::time_point start_;
  Clock::time_point shown_;
  int64_t done_at_start_ = 0;
};

}  // namespace ablate
