// Watching and steering the runs under way.

#include <limits>

#include "client/commands/control.h"
#include "client/commands/logs.h"
#include "client/commands/status.h"
#include "client/commands/watch.h"
#include "client/usage/commands.h"
#include "client/usage/options.h"

namespace ablate::usage {
namespace {

constexpr CommandHelp kStatus = {
    "status", "Show sweeps, and why runs wait or failed",
    R"(With a sweep's name, lists all its runs. In JSON and CSV, a row is a sweep, or
with a name a run. With --dir, it is live if a coordinator runs there.)",
    R"(  ablate status
  ablate status hybrids --dir runs --format json)"};

int Status(Arguments& arguments) {
  StatusOptions options;
  arguments.Add({.name = "SWEEP", .help = "Lists all runs of this sweep"}, options.sweep);
  return ParseAndPrint(arguments, StatusCommand, options);
}

constexpr CommandHelp kWatch = {
    "watch", "Follow sweeps live: their grid, losses, workers and failures",
    R"(Fills the terminal until you press q or, given a sweep, until that has ended.
Reconnects if the coordinator goes away. A file or a pipe gets plain lines.)",
    R"(  ablate watch
  ablate watch hybrids --connect runs/connect-reader.json)"};

int Watch(Arguments& arguments) {
  WatchOptions options;
  arguments.Add({.name = "SWEEP", .help = "Only this sweep"}, options.sweep);
  arguments.AddSwitch("--once", "Prints the whole view once", options.once);
  AddSource(arguments, options.source);
  return arguments.Parse() ? WatchCommand(options) : kExitSuccess;
}

constexpr CommandHelp kLogs = {
    "logs", "Show what a run has printed",
    R"(Every rank of every attempt, oldest first, with how the attempt ended. --follow
goes on through later attempts and restarts of the coordinator.)",
    R"(  ablate logs 3f9a
  ablate logs 3f9a --follow --rank 1)"};

int Logs(Arguments& arguments) {
  LogsOptions options;
  arguments.Add(RunName(), options.run);
  arguments.AddSwitch("-f,--follow", "Prints new output until the run has ended", options.follow);
  arguments.AddNumber({"--rank", "N", "Only this rank; the first is 0"}, options.rank, 0,
                      std::numeric_limits<int>::max());
  return ParseAndPrint(arguments, LogsCommand, options);
}

constexpr CommandHelp kPause = {
    "pause", "Hold back a sweep's unfinished runs, or one run",
    R"(Running runs save and free their slots, and queued ones do not start, until
`ablate resume`. Pausing costs no retry and changes no result.)",
    R"(  ablate pause hybrids
  ablate pause 3f9a)"};

constexpr CommandHelp kResume = {"resume", "Queue a sweep's paused runs again, or one run",
                                 "They go on from their checkpoints.",
                                 R"(  ablate resume hybrids
  ablate resume 3f9a)"};

constexpr CommandHelp kRetry = {
    "retry", "Queue a sweep's failed runs again, or one run",
    R"(They go on from their checkpoints, with all their retries. Runs in any other
state are left alone: a diverged run is a result, and would diverge again.)",
    R"(  ablate retry hybrids
  ablate retry 3f9a)"};

constexpr CommandHelp kCancel = {
    "cancel", "Cancel a sweep's unfinished runs, or one run",
    R"(Checkpoints stay, and submitting the sweep again goes on from them. Cancelling a
sweep leaves alone the runs that another sweep still wants.)",
    R"(  ablate cancel hybrids
  ablate cancel 3f9a)"};

template <Control kControl>
int Steer(Arguments& arguments) {
  ControlOptions options = {.control = kControl};
  arguments.Add(Positional("TARGET", "A sweep's name, or a run's id or the start of one"),
                options.target);
  AddSource(arguments, options.source);
  return ParseAndRun(arguments, ControlCommand, options);
}

constexpr CommandHelp kRemove = {
    "remove", "Remove a sweep from the views, and cancel what only it wants",
    R"(Its runs keep their checkpoints and results, which submitting it again reuses.
Of runs that no other sweep has, `ablate gc` deletes the unfinished, and
`ablate gc --results` all.)",
    "  ablate remove hybrids"};

int Remove(Arguments& arguments) {
  RemoveOptions options;
  arguments.Add(SweepName(), options.sweep);
  AddSource(arguments, options.source);
  return ParseAndRun(arguments, RemoveCommand, options);
}

}  // namespace

std::vector<Subcommand> OperationCommands() {
  return {{kStatus, Status},
          {kWatch, Watch},
          {kLogs, Logs},
          {kPause, Steer<Control::kPause>},
          {kResume, Steer<Control::kResume>},
          {kRetry, Steer<Control::kRetry>},
          {kCancel, Steer<Control::kCancel>},
          {kRemove, Remove}};
}

}  // namespace ablate::usage
