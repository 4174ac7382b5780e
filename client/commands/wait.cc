#include "client/commands/wait.h"

#include <chrono>
#include <format>
#include <optional>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "client/access/attempt_notes.h"
#include "client/access/names.h"
#include "client/access/outage.h"
#include "client/access/stored_status.h"
#include "client/render/failures.h"
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/usage/options.h"
#include "common/base/error.h"

namespace ablate {
namespace {

using Clock = std::chrono::steady_clock;

// The display changes at least this often, and at most every kPause.
constexpr auto kRefresh = std::chrono::milliseconds(200);
constexpr auto kPause = std::chrono::milliseconds(50);
// More than are shown, so that queued runs that cannot start come to light behind running ones.
constexpr int kRunsListed = 100;
// Looking for fallbacks reads all the attempts.
constexpr auto kFallbackInterval = std::chrono::seconds(5);

// Progress on standard error, in the form that suits where that goes.
class Display {
 public:
  Display() = default;
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  ~Display() { ShowLiveLines({}); }

  void Show(v1::SweepStatus sweep) {
    const Seconds now = Clock::now() - start_;
    speeds_.Smooth(sweep, now);
    const std::optional<Seconds> time_left = time_left_.Update(sweep, now);
    if (const std::optional<WindowSize> window = TerminalSize()) {
      ShowLiveLines(ProgressLines(sweep, time_left, *window));
    } else if (const std::optional<std::string> line = log_.Update(sweep, time_left, now)) {
      Note(*line);
    }
  }

 private:
  Clock::time_point start_ = Clock::now();
  TimeLeft time_left_;
  SpeedSmoother speeds_;
  ProgressLog log_;
};

WaitOutcome ReportEnd(const v1::SweepStatus& sweep) {
  Note(std::format("Sweep {} has ended: {}.", sweep.name(), StateCounts(sweep)));
  if (const std::string failures = DescribeFailures(sweep); !failures.empty()) Note(failures);
  if (RunsIn(sweep, "failed") + RunsIn(sweep, "cancelled") == 0) return WaitOutcome::kCompleted;
  Note("Run or submit the sweep again to go on with its failed and cancelled runs.");
  return WaitOutcome::kFailed;
}

WaitOutcome Wait(const Source& source, const std::string& sweep) {
  if (!source.dir.empty()) {  // A sweep that has ended needs no coordinator.
    const Reader read = OpenReader(source);
    RequireSweep(read, sweep);
    const v1::SweepStatus stored = StoredStatus(read, sweep, kRunsListed).sweeps().at(0);
    if (UnfinishedRuns(stored) == 0) return ReportEnd(stored);
  }
  Connection connection(ConnectFileOf(source));
  try {
    return WaitForSweep(connection, sweep, [] { return false; });
  } catch (const BadInput&) {
    RequireSweep(OpenReader(source), sweep);  // Says more, if the name was the cause.
    throw;
  }
}

constexpr CommandHelp kWaitHelp = {
    "wait", "Wait for a sweep to end, with progress",
    R"(Reconnects if the coordinator goes away. The exit code is 1 if a run has failed
or was cancelled; a diverged run is a result. Ctrl-C leaves the sweep running.)",
    "  ablate wait hybrids && ablate results hybrids"};

int WaitCommand(Arguments& arguments) {
  std::string sweep;
  Source source;
  arguments.Add(SweepName(), sweep);
  AddSource(arguments, source);
  arguments.Parse();

  return Wait(ResolveSource(source), sweep) == WaitOutcome::kCompleted ? kExitSuccess
                                                                       : kExitFailure;
}

const Subcommand kWaitCommand(Group::kSweeps, 5, kWaitHelp, WaitCommand);

}  // namespace

WaitOutcome WaitForSweep(Connection& connection, const std::string& sweep,
                         const std::function<bool()>& should_stop) {
  Display display;
  Outage outage;
  v1::GetStatusRequest request;
  request.set_sweep(sweep);
  request.set_max_runs(kRunsListed);
  request.set_wait_ms(kRefresh.count());
  std::set<std::string> told;
  Clock::time_point next_look = Clock::now() + kFallbackInterval;
  const auto ask = [&] {
    auto status = connection.Ask<v1::GetStatusResponse>(request, kShortCall + kRefresh);
    if (Clock::now() < next_look && UnfinishedRuns(status.sweeps().at(0)) > 0) return status;
    next_look = Clock::now() + kFallbackInterval;
    for (std::string& note : FallbackNotes(connection.reader(), sweep))
      status.add_notices(std::move(note));
    return status;
  };
  while (!should_stop()) {
    v1::GetStatusResponse status;
    // The signal that stops this process may have reached the coordinator first.
    const bool answered = outage.Try([&] { status = ask(); }, should_stop);
    if (answered) {
      for (const std::string& notice : status.notices()) {
        if (told.insert(notice).second) Note(notice);
      }
      const v1::SweepStatus& progress = status.sweeps().at(0);
      if (UnfinishedRuns(progress) == 0) return ReportEnd(progress);
      display.Show(progress);
      request.set_after_revision(status.revision());
    }
    std::this_thread::sleep_for(answered ? kPause : kRefresh);
  }
  return WaitOutcome::kStopped;
}

}  // namespace ablate
