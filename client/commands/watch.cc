#include <poll.h>

#include <algorithm>
#include <array>
#include <format>
#include <iostream>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "client/access/names.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "client/watch/feed.h"
#include "client/watch/screen.h"
#include "client/watch/view.h"
#include "common/base/error.h"
#include "worker/agent/stop_signals.h"

namespace ablate {
namespace {

struct WatchOptions {
  std::string sweep;  // Empty for all that are under way.
  Source source;
  bool once = false;
};

using Clock = std::chrono::steady_clock;
using watch::Picture;

// New pictures and a new window size are noticed this often.
constexpr int kTickMilliseconds = 50;
constexpr WindowSize kPage = {.columns = 160, .rows = 10'000};

void PrintView(const Picture& picture) {
  const size_t columns = watch::Screen::Size().value_or(kPage).columns;
  for (const watch::Line& line : watch::Render(picture, {columns, kPage.rows})) {
    std::cout << line.text << '\n';
  }
  std::cout.flush();
}

// Adds what only a series of pictures can tell.
class Trends {
 public:
  void AddTo(Picture& picture, Seconds now) {
    std::map<std::string, Trend> current;
    for (watch::Sweep& sweep : picture.sweeps) {
      Trend& trend = current[sweep.progress.name()] = std::move(trends_[sweep.progress.name()]);
      trend.speeds.Smooth(sweep.progress, now);
      sweep.time_left = trend.time_left.Update(sweep.progress, now);
    }
    trends_ = std::move(current);
  }

 private:
  struct Trend {
    TimeLeft time_left;
    SpeedSmoother speeds;
  };

  std::map<std::string, Trend> trends_;
};

// For a file or a pipe: the first view in full, and then a line for each piece of news.
class Journal {
 public:
  void Show(const Picture& picture, Seconds now) {
    std::vector<std::string> news;
    if (std::exchange(trouble_, picture.trouble) != picture.trouble) {
      news.push_back(trouble_.empty() ? "The coordinator is back." : Printable(trouble_));
    }
    for (const std::string& notice : picture.notices) {
      if (std::ranges::count(notices_, notice) == 0) news.push_back(Printable(notice));
    }
    notices_ = picture.notices;
    for (const watch::Sweep& sweep : picture.sweeps) AddNews(sweep, now, news);
    if (!std::exchange(begun_, true)) return PrintView(picture);
    for (const std::string& line : news) std::cout << line << '\n';
    std::cout.flush();
  }

 private:
  void AddNews(const watch::Sweep& sweep, Seconds now, std::vector<std::string>& news) {
    const v1::SweepStatus& progress = sweep.progress;
    for (const v1::Failure& failure : std::views::reverse(sweep.grid.failures())) {
      if (failures_.emplace(failure.run(), failure.attempt()).second) {
        news.push_back("Run " + watch::DescribeFailure(failure));
      }
    }
    if (UnfinishedRuns(progress) > 0) {
      ended_.erase(progress.name());
      if (auto line = logs_[progress.name()].Update(progress, sweep.time_left, now)) {
        news.push_back(std::move(*line));
      }
    } else if (ended_.insert(progress.name()).second) {
      news.push_back(Printable(
          std::format("Sweep {} has ended: {}.", progress.name(), StateCounts(progress))));
    }
  }

  bool begun_ = false;
  std::string trouble_;
  std::vector<std::string> notices_;
  std::map<std::string, ProgressLog> logs_;
  std::set<std::string> ended_;
  std::set<std::pair<std::string, int>> failures_;
};

int Watch(const Source& source, const WatchOptions& options) {
  StopSignals signals;
  watch::Feed feed(source, options.sweep);
  const Clock::time_point start = Clock::now();
  Trends trends;
  Journal journal;
  std::optional<watch::Screen> screen;
  std::optional<Picture> picture;
  while (signals.Check() == StopRequest::kNone) {
    std::optional<Picture> fresh = feed.Take();
    const bool changed = fresh.has_value();
    if (changed) {
      trends.AddTo(*fresh, Clock::now() - start);
      picture = std::move(fresh);
      if (options.once && picture->sweeps.empty() && !picture->workers && source.dir.empty()) {
        throw Error("the coordinator does not answer; check that `ablate server` runs");
      }
      const bool ended = !options.sweep.empty() && !picture->sweeps.empty() &&
                         UnfinishedRuns(picture->sweeps[0].progress) == 0;
      if (ended || options.once) {
        screen.reset();
        PrintView(*picture);
        return kExitSuccess;
      }
    }
    if (const std::optional<WindowSize> window = watch::Screen::Size(); window && picture) {
      if (!screen) screen.emplace();
      if (screen->ReadKeys()) return kExitSuccess;
      if (changed || !screen->IsDrawnFor(*window)) {
        screen->Draw(watch::Render(*picture, *window), *window);
      }
    } else if (changed) {
      journal.Show(*picture, Clock::now() - start);
    }
    std::array<pollfd, 2> wakers = {
        {{signals.descriptor(), POLLIN}, {screen ? screen->keyboard() : -1, POLLIN}}};
    poll(wakers.data(), wakers.size(), kTickMilliseconds);
  }
  return kExitSignalBase + signals.first_signal();
}

constexpr CommandHelp kWatchHelp = {
    "watch", "Follow sweeps live: their grid, losses, workers and failures",
    R"(Fills the terminal until you press q or, given a sweep, until that has ended.
Reconnects if the coordinator goes away. A file or a pipe gets plain lines.)",
    R"(  ablate watch
  ablate watch hybrids --connect runs/connect-reader.json)"};

int WatchCommand(Arguments& arguments) {
  WatchOptions options;
  arguments.Add({.name = "SWEEP", .help = "Only this sweep"}, options.sweep);
  arguments.AddSwitch("--once", "Prints the whole view once", options.once);
  AddSource(arguments, options.source);
  arguments.Parse();

  const Source source = ResolveSource(options.source);
  try {
    return Watch(source, options);
  } catch (const BadInput&) {
    // Says more, if the name was the cause.
    if (!options.sweep.empty()) RequireSweep(OpenReader(source), options.sweep);
    throw;
  }
}

const Subcommand kWatchCommand(Group::kRuns, 2, kWatchHelp, WatchCommand);

}  // namespace
}  // namespace ablate
