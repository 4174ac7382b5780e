#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/duration.h"
#include "common/base/threads.h"

namespace ablate {

using LineSink = std::function<void(std::string_view)>;

// Where long work says what it is doing.
struct Reporter {
  LineSink note;  // Lines that stay.
  // A line that replaces the last, several times a second. Without it `note` gets a few of them.
  LineSink live;
};

// Paces the line that says how far long work has come.
class ProgressMeter {
 public:
  explicit ProgressMeter(Reporter reporter) : reporter_(std::move(reporter)) {}

  // Asks for a line only when one is due. `elapsed` counts from the meter's making.
  void Show(const std::function<std::string(Seconds elapsed)>& line, bool at_once = false);

 private:
  Reporter reporter_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point shown_ = start_;
};

// Such as "950", "12.3K" or "15.0B".
std::string ShortCount(int64_t count);

// Reports one stage of work, as in "37% tokenized, 5.6B tokens, 42.0M a second, 4m 05s left".
// Any thread may call it.
class ProgressNotes {
 public:
  struct Amount {
    int64_t work = 0;  // In the unit of `total`.
    int64_t tokens = 0;
  };

  // `earlier` is what an interrupted attempt did, which says nothing of the speed.
  ProgressNotes(const Reporter& reporter, std::string participle, int64_t total, Amount earlier);

  void Add(Amount more);

 private:
  std::string Line(Amount added, double seconds) const;

  Mutex mutex_;
  ProgressMeter meter_ ABLATE_GUARDED_BY(mutex_);
  std::string participle_;
  int64_t total_;
  Amount earlier_;
  Amount added_ ABLATE_GUARDED_BY(mutex_);
};

}  // namespace ablate
