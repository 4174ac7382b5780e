#include "client/commands/control.h"

#include <format>
#include <functional>
#include <iostream>

#include "client/access/connection.h"
#include "client/access/names.h"
#include "client/render/labels.h"
#include "client/render/progress.h"
#include "client/render/text.h"

namespace ablate {
namespace {

struct Action {
  int64_t (Connection::*call)(const std::string&);
  std::string_view done;
  std::string_view rule;  // Why it has left a run alone.
};

Action ActionOf(Control control) {
  switch (control) {
    case Control::kPause:
      return {&Connection::Pause, "Paused", "only a queued or running run can be paused"};
    case Control::kResume:
      return {&Connection::Resume, "Resumed", "only a paused run can be resumed"};
    case Control::kRetry:
      return {&Connection::Retry, "Retrying",
              "only a failed run of a sweep that is not cancelled can be retried"};
    case Control::kCancel:
      break;
  }
  return {&Connection::Cancel, "Cancelled", "it had already ended"};
}

std::string ControlSweep(Connection& connection, Control control, const std::string& name) {
  const Action action = ActionOf(control);
  const int64_t changed = (connection.*action.call)(name);
  const SweepProgress sweep = connection.GetStatus({.sweep = name}).sweeps.at(0);
  std::string report =
      std::format("{} {} of sweep {}.", action.done, Counted(changed, "run"), name);
  const int64_t shared = control == Control::kCancel  ? sweep.Unfinished()
                         : control == Control::kPause ? sweep.Unfinished() - sweep.Count("paused")
                                                      : 0;
  if (shared > 0) {
    report += std::format(" Left {} that another sweep wants.", Counted(shared, "unfinished run"));
  } else if (changed == 0) {
    report += std::format(" It has {}.", StateCounts(sweep));
  }
  return report;
}

std::string ControlRun(Connection& connection, const Reader& read, Control control,
                       const std::string& run) {
  const Action action = ActionOf(control);
  if ((connection.*action.call)(run) > 0) return std::format("{} run {}.", action.done, run);
  return std::format("Run {} {}; {}.", run, StatePhrase(StateOfRun(read, run)), action.rule);
}

}  // namespace

void ControlCommand(const ControlOptions& options) {
  Connection connection(ConnectFileOf(options.source));
  const Reader read = std::bind_front(&Connection::Query, &connection);
  const std::string report =
      IsSweep(read, options.target)
          ? ControlSweep(connection, options.control, options.target)
          : ControlRun(connection, read, options.control, ResolveRun(read, options.target));
  std::cout << Printable(report) << '\n';
}

void RemoveCommand(const RemoveOptions& options) {
  Connection connection(ConnectFileOf(options.source));
  RequireSweep(std::bind_front(&Connection::Query, &connection), options.sweep);
  const int64_t runs = connection.Remove(options.sweep);
  std::cout << std::format(
      "Removed sweep {}, with {}. Their results stay until `ablate gc --results`.\n",
      Printable(options.sweep), Counted(runs, "run"));
}

}  // namespace ablate
