#include "client/render/progress.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "ablate/v1/sweep_service.pb.h"
#include "client/render/columns.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "common/rpc/status.h"

namespace ablate {
namespace {

constexpr Seconds kRateWindow = std::chrono::minutes(10);
constexpr Seconds kShortestRateWindow = std::chrono::seconds(3);
constexpr Seconds kNewsInterval = std::chrono::seconds(10);
constexpr Seconds kShortestQuietInterval = std::chrono::minutes(1);
constexpr Seconds kSpeedMemory = std::chrono::seconds(10);
constexpr size_t kRunningShown = 10;
constexpr size_t kMinBarWidth = 8;
constexpr size_t kMaxBarWidth = 30;

// Such as "42%, 3m 05s left".
std::string Outlook(const v1::SweepStatus& sweep, std::optional<Seconds> time_left) {
  const std::string percent = std::format("{}%", PercentDone(sweep));
  return time_left ? std::format("{}, {} left", percent, DurationLabel(*time_left)) : percent;
}

std::string LossesOf(const v1::RunStatus& run) {
  if (!run.has_train_loss()) return "";
  return std::format("loss {:.3f}", run.train_loss()) +
         (run.has_val_loss() ? std::format(", val {:.3f}", run.val_loss()) : "");
}

}  // namespace

std::string Obstacle(const v1::SweepStatus& sweep) {
  if (std::string infeasible = InfeasibleRuns(sweep); !infeasible.empty()) return infeasible;
  if (RunsIn(sweep, "running") > 0) return "";
  const auto queued = std::ranges::find(sweep.runs(), "queued", &v1::RunStatus::state);
  if (queued != sweep.runs().end()) return queued->reason();
  return RunsIn(sweep, "paused") > 0 ? std::format("waiting for `ablate resume {}`", sweep.name())
                                     : "";
}

std::string SpeedLabel(double speed) {
  const double unit = speed < 1000 ? 1 : std::pow(10, std::floor(std::log10(speed)) - 2);
  return std::format("{:.0f} tokens/s", std::round(speed / unit) * unit);
}

std::string Headline(const v1::SweepStatus& sweep, std::optional<Seconds> time_left, size_t width) {
  // With room for the longest outlook, the bar keeps its width as the numbers change.
  constexpr size_t kReserved = std::string_view("  []  100%, 59m 59s left").size();
  std::string outlook = Outlook(sweep, time_left);
  const std::string name = Printable(sweep.name());
  const size_t taken = DisplayWidth(name) + kReserved;
  if (width < taken + kMinBarWidth) {
    if (width < outlook.size() + 2 + kMinBarWidth) return outlook;
    return Truncate(name, width - outlook.size() - 2) + "  " + outlook;
  }
  std::string bar(std::min(width - taken, kMaxBarWidth), '-');
  std::fill_n(bar.begin(), bar.size() * PercentDone(sweep) / 100, '#');
  return std::format("{}  [{}]  {}", name, bar, outlook);
}

std::vector<std::string> RunningLines(const v1::SweepStatus& sweep, size_t width, size_t most) {
  std::vector<std::vector<std::string>> rows;
  for (const v1::RunStatus& run : sweep.runs()) {
    if (run.state() != "running" || rows.size() == most) continue;
    const std::string steps = std::to_string(run.steps());
    const size_t label_width = width - std::min(width, 2 * steps.size() + 3);
    const std::string ranks = run.ranks() > 1 ? std::format(", {} ranks", run.ranks()) : "";
    rows.push_back({Truncate("  " + Printable(RunLabel(run)) + ranks, label_width),
                    std::format("{:{}}/{}", run.step(), steps.size(), steps), LossesOf(run),
                    run.has_tokens_per_second() ? SpeedLabel(run.tokens_per_second()) : ""});
    if (run.step() == run.steps() && !run.reason().empty()) {  // It says how far its evaluation is.
      rows.back()[2] = run.reason();
      rows.back()[3].clear();
    }
  }
  std::vector<Align> alignments = {Align::kLeft, Align::kRight, Align::kLeft, Align::kRight};
  while (true) {
    std::vector<std::string> lines = AlignColumns(rows, alignments);
    const auto fits = [&](const std::string& line) { return DisplayWidth(line) <= width; };
    if (alignments.size() == 2 || std::ranges::all_of(lines, fits)) return lines;
    alignments.pop_back();
    for (auto& row : rows) row.pop_back();
  }
}

std::optional<Seconds> TimeLeft::Update(const v1::SweepStatus& sweep, Seconds now) {
  // Steps also leap when a run ends early or resumes from a checkpoint, and when the sweep is
  // defined anew. None of that is speed, and nor is the time before the first step.
  const int64_t cut_short =
      RunsIn(sweep, "diverged") + RunsIn(sweep, "failed") + RunsIn(sweep, "cancelled");
  const bool leapt = sweep.steps_total() != steps_total_ || cut_short != cut_short_;
  steps_total_ = sweep.steps_total();
  cut_short_ = cut_short;
  if (leapt || (!samples_.empty() && (sweep.steps_done() < samples_.back().steps ||
                                      sweep.steps_done() == samples_.front().steps))) {
    samples_.clear();
  }
  if (samples_.empty() || sweep.steps_done() > samples_.back().steps) {
    samples_.push_back({.time = now, .steps = sweep.steps_done()});
  }
  while (samples_.size() > 2 && now - samples_[1].time >= kRateWindow) samples_.pop_front();

  const Seconds elapsed = now - samples_.front().time;
  const int64_t steps = sweep.steps_done() - samples_.front().steps;
  const bool trains = RunsIn(sweep, "running") > 0 && sweep.steps_done() < sweep.steps_total();
  if (!trains || steps == 0 || elapsed < kShortestRateWindow) {
    return std::nullopt;
  }
  return elapsed * static_cast<double>(sweep.steps_total() - sweep.steps_done()) /
         static_cast<double>(steps);
}

void SpeedSmoother::Smooth(v1::SweepStatus& sweep, Seconds now) {
  std::map<std::string, Mean> current;
  for (v1::RunStatus& run : *sweep.mutable_runs()) {
    const bool measured = run.has_tokens_per_second() && std::isfinite(run.tokens_per_second());
    if (run.state() != "running" || !measured) continue;
    Mean mean = {run.attempts(), now, now, run.tokens_per_second()};
    const auto earlier = means_.find(run.run());
    if (earlier != means_.end() && earlier->second.attempt == run.attempts())
      mean = earlier->second;
    if (now > mean.last_time) {
      // A plain mean at first, so that a slow first step is soon forgotten.
      const double weight = (now - mean.last_time) / std::min(now - mean.first_time, kSpeedMemory);
      mean.speed = std::lerp(mean.speed, run.tokens_per_second(), std::min(weight, 1.0));
      mean.last_time = now;
    }
    run.set_tokens_per_second(mean.speed);
    current[run.run()] = mean;
  }
  means_ = std::move(current);
}

std::string InfeasibleRuns(const v1::SweepStatus& sweep) {
  const auto first = std::ranges::find_if(sweep.runs(), &v1::RunStatus::infeasible);
  if (first == sweep.runs().end()) return "";
  const int64_t count = std::ranges::count_if(sweep.runs(), &v1::RunStatus::infeasible);
  const bool all_listed =
      std::ranges::count(sweep.runs(), "queued", &v1::RunStatus::state) == RunsIn(sweep, "queued");
  return std::format("{}{} cannot start: {}", all_listed ? "" : "at least ", Counted(count, "run"),
                     first->reason());
}

std::string StateCounts(const v1::SweepStatus& sweep) {
  std::string text;
  for (const std::string_view state : kRunStates) {
    if (RunsIn(sweep, state) == 0) continue;
    text += std::format("{}{} {}", text.empty() ? "" : ", ", RunsIn(sweep, state), state);
  }
  if (sweep.runs_in_reserve() > 0 && UnfinishedRuns(sweep) > 0) {
    text += std::format(", {} in reserve", sweep.runs_in_reserve());
  }
  return text;
}

std::vector<std::string> ProgressLines(const v1::SweepStatus& sweep,
                                       std::optional<Seconds> time_left, WindowSize window) {
  const size_t width = window.columns - 1;
  // Lines that have scrolled out of the window could not be redrawn. The cursor takes a row too.
  const size_t height = std::max<size_t>(window.rows, 2) - 1;
  std::vector<std::string> lines = {Headline(sweep, time_left, width), StateCounts(sweep)};
  if (const std::string reason = Obstacle(sweep); !reason.empty()) {
    lines.push_back("  " + reason);
  }
  for (std::string& line : RunningLines(sweep, width, kRunningShown))
    lines.push_back(std::move(line));
  lines.resize(std::min(lines.size(), height));
  return lines;
}

std::optional<std::string> ProgressLog::Update(const v1::SweepStatus& sweep,
                                               std::optional<Seconds> time_left, Seconds now) {
  const std::string reason = Obstacle(sweep);
  const std::string news = StateCounts(sweep) + (reason.empty() ? "" : " (" + reason + ")");
  if (last_time_) {
    const Seconds interval = news != last_news_ ? std::max(kNewsInterval, now / 100)
                                                : std::max(kShortestQuietInterval, now / 10);
    if (now - *last_time_ < interval) return std::nullopt;
  }
  last_time_ = now;
  last_news_ = news;
  return Printable(std::format("{}: {}; {}", sweep.name(), Outlook(sweep, time_left), news));
}

}  // namespace ablate
