#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/render/note.h"
#include "common/base/duration.h"

// What `wait` and `watch` show. Nothing here reads a clock or writes: `now` is the time since
// waiting began.
namespace ablate {
namespace v1 {
class SweepStatus;
}  // namespace v1

// Estimates from the steps of the last ten minutes, which is long enough to span fast and slow
// variants in a small sweep, and short enough to follow workers that come and go.
class TimeLeft {
 public:
  // Empty while nothing is left but evaluation or nothing runs, and for the first seconds of
  // training.
  std::optional<Seconds> Update(const v1::SweepStatus& sweep, Seconds now);

 private:
  struct Sample {
    Seconds time;
    int64_t steps = 0;
  };

  std::deque<Sample> samples_;
  int64_t steps_total_ = 0;
  int64_t cut_short_ = 0;
};

// A run reports the speed of its latest step, which jumps with every checkpoint and with whatever
// else its machine does.
class SpeedSmoother {
 public:
  // Replaces each running run's speed by its mean over the last several seconds of this attempt.
  void Smooth(v1::SweepStatus& sweep, Seconds now);

 private:
  struct Mean {
    int attempt = 0;
    Seconds first_time{};
    Seconds last_time{};
    double speed = 0;
  };

  std::map<std::string, Mean> means_;  // By run.
};

// Such as "4 succeeded, 2 running, 9 queued, 30 in reserve".
std::string StateCounts(const v1::SweepStatus& sweep);

// Such as "2 runs cannot start: " and the first one's reason, or empty.
std::string InfeasibleRuns(const v1::SweepStatus& sweep);

// What the user may have to do something about, or empty.
std::string Obstacle(const v1::SweepStatus& sweep);

// Three digits, because the others would only flicker.
std::string SpeedLabel(double speed);

// The name, a bar and the time left. In a narrow window the bar goes first, and then the name.
std::string Headline(const v1::SweepStatus& sweep, std::optional<Seconds> time_left, size_t width);

// A line for each of the first `most` running runs. In a narrow window the speed goes first, and
// then the loss and the end of the label.
std::vector<std::string> RunningLines(const v1::SweepStatus& sweep, size_t width, size_t most);

// A bar with the time left, the counts, what holds runs up, and a line for each running run that
// the window has room for.
std::vector<std::string> ProgressLines(const v1::SweepStatus& sweep,
                                       std::optional<Seconds> time_left, WindowSize window);

// Chooses the lines of a log: the first state, news at most every ten seconds, and otherwise a
// sign of life that becomes rarer as the wait grows.
class ProgressLog {
 public:
  std::optional<std::string> Update(const v1::SweepStatus& sweep, std::optional<Seconds> time_left,
                                    Seconds now);

 private:
  std::optional<Seconds> last_time_;
  std::string last_news_;
};

}  // namespace ablate
