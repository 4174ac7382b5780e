#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace ablate {

using LineSink = std::function<void(std::string_view)>;

// Where long work says what it is doing.
struct Reporter {
  LineSink note;  // Lines that stay.
  // A line that replaces the last, several times a second. Without it `note` gets a few of them.
  LineSink live;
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
  using Clock = std::chrono::steady_clock;

  std::string Line(double seconds) const;

  const Reporter& reporter_;
  std::string participle_;
  int64_t total_;
  Amount earlier_;
  Amount added_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point reported_ = start_;
  std::mutex mutex_;
};

}  // namespace ablate
