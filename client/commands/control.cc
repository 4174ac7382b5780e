#include <format>
#include <iostream>
#include <string>
#include <vector>

#include "client/access/connection.h"
#include "client/access/names.h"
#include "client/render/labels.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/usage/options.h"
#include "common/study/statistics/reference.h"
#include "common/study/submission.h"

namespace ablate {
namespace {

// One way to steer a sweep or a run.
struct Steering {
  // Returns how many runs it has changed.
  int64_t (*send)(Connection& connection, const std::string& target, const std::string& arm);
  std::string_view done;
  std::string_view rule;    // Why it has left a run alone.
  bool stops_runs = false;  // Then any run that still goes on is one that another sweep wants.
};

template <typename Request, typename Response, int64_t (Response::*kChanged)() const>
int64_t SendSteering(Connection& connection, const std::string& target, const std::string& arm) {
  Request request;
  request.set_target(target);
  request.set_arm(arm);
  return (connection.Ask<Response>(request, kLongCall).*kChanged)();
}

constexpr Steering kPausing = {
    SendSteering<v1::PauseRequest, v1::PauseResponse, &v1::PauseResponse::paused>, "Paused",
    "only a queued or running run can be paused", true};
constexpr Steering kResuming = {
    SendSteering<v1::ResumeRequest, v1::ResumeResponse, &v1::ResumeResponse::resumed>, "Resumed",
    "only a paused run can be resumed"};
constexpr Steering kRetrying = {
    SendSteering<v1::RetryRequest, v1::RetryResponse, &v1::RetryResponse::retried>, "Retrying",
    "only a failed run of a sweep that is not cancelled can be retried"};
constexpr Steering kCancelling = {
    SendSteering<v1::CancelRequest, v1::CancelResponse, &v1::CancelResponse::cancelled>,
    "Cancelled", "it had already ended", true};

std::string ResolveArm(const Reader& read, const std::string& sweep, const std::string& text) {
  const Table table =
      read("SELECT arm, variant FROM runs WHERE sweep = ?1 GROUP BY arm ORDER BY min(position)",
           {sweep});
  std::vector<CellLabels> cells;
  cells.reserve(table.rows.size());
  for (const auto& row : table.rows)
    cells.push_back({.variant = TextOf(row[1]), .arm = TextOf(row[0])});
  // A search has no runs while it waits for the baseline's tuning.
  const Design design =
      ParseDesign(FirstColumn(read("SELECT design FROM sweeps WHERE sweep = ?1", {sweep})).at(0));
  if (design.search) cells.push_back(design.search->cells.front().labels);
  return ParseArm(text, cells);
}

// With only its counts.
v1::SweepStatus StatusOfArm(const Reader& read, const std::string& sweep, const std::string& arm) {
  const Table table =
      read("SELECT state, count(*) FROM runs WHERE sweep = ?1 AND arm = ?2 GROUP BY state",
           {sweep, arm});
  v1::SweepStatus status;
  for (const auto& row : table.rows)
    (*status.mutable_runs_by_state())[TextOf(row[0])] = IntegerOf(row[1]);
  return status;
}

std::string SteerSweep(Connection& connection, const Steering& steering, const std::string& name,
                       const std::string& named_arm) {
  const Reader read = connection.reader();
  const std::string arm = named_arm.empty() ? "" : ResolveArm(read, name, named_arm);
  const int64_t changed = steering.send(connection, name, arm);
  const v1::SweepStatus runs =
      arm.empty() ? GetStatus(connection, name).sweeps().at(0) : StatusOfArm(read, name, arm);
  std::string report = std::format("{} {} of {}sweep {}.", steering.done, Counted(changed, "run"),
                                   arm.empty() ? "" : "arm " + arm + " in ", name);
  const int64_t shared =
      UnfinishedRuns(runs) - (&steering == &kPausing ? RunsIn(runs, "paused") : 0);
  if (steering.stops_runs && shared > 0) {
    report += std::format(" Left {} that another sweep wants.", Counted(shared, "unfinished run"));
  } else if (changed == 0) {
    report += std::format(" It has {}.", StateCounts(runs));
  }
  return report;
}

std::string SteerRun(Connection& connection, const Steering& steering, const std::string& run) {
  if (steering.send(connection, run, "") > 0) return std::format("{} run {}.", steering.done, run);
  return std::format("Run {} {}; {}.", run, StatePhrase(StateOfRun(connection.reader(), run)),
                     steering.rule);
}

constexpr CommandHelp kPauseHelp = {
    "pause", "Hold back a sweep's unfinished runs, or one run",
    R"(Running runs save and free their slots, and queued ones do not start, until
`ablate resume`. Pausing costs no retry and changes no result.)",
    R"(  ablate pause hybrids
  ablate pause hybrids --arm mlp/even
  ablate pause 3f9a)"};

constexpr CommandHelp kResumeHelp = {"resume", "Queue a sweep's paused runs again, or one run",
                                     "They go on from their checkpoints.",
                                     R"(  ablate resume hybrids
  ablate resume hybrids --arm mlp/even
  ablate resume 3f9a)"};

constexpr CommandHelp kRetryHelp = {
    "retry", "Queue a sweep's failed runs again, or one run",
    R"(They go on from their checkpoints, with all their retries. Runs in any other
state are left alone: a diverged run is a result, and would diverge again.)",
    R"(  ablate retry hybrids
  ablate retry hybrids --arm muon
  ablate retry 3f9a)"};

constexpr CommandHelp kCancelHelp = {
    "cancel", "Cancel a sweep's unfinished runs, or one run",
    R"(Checkpoints stay, and submitting the sweep again goes on from them. Cancelling a
sweep or an arm leaves alone the runs that another sweep still wants. Tuning and
adaptive seeds start no more runs of a cancelled arm.)",
    R"(  ablate cancel hybrids
  ablate cancel hybrids --arm muon
  ablate cancel 3f9a)"};

// Changing nothing is no failure, so that a script may repeat the command.
template <const Steering& kSteering>
void SteeringCommand(Arguments& arguments) {
  std::string target;
  std::string arm;
  Source source;
  arguments.Add(Positional("TARGET", "A sweep's name, or a run's id or the start of one"), target);
  arguments.Add({"--arm", "ARM", "Only this arm: its name, VARIANT/PLACEMENT or baseline"}, arm);
  AddSource(arguments, source);
  arguments.Parse();

  Connection connection(ConnectFileOf(source));
  const Reader read = connection.reader();
  if (!arm.empty()) RequireSweep(read, target);
  std::cout << Printable(IsSweep(read, target)
                             ? SteerSweep(connection, kSteering, target, arm)
                             : SteerRun(connection, kSteering, ResolveRun(read, target)))
            << '\n';
}

const Subcommand kPauseCommand(Group::kRuns, 4, kPauseHelp, SteeringCommand<kPausing>);
const Subcommand kResumeCommand(Group::kRuns, 5, kResumeHelp, SteeringCommand<kResuming>);
const Subcommand kRetryCommand(Group::kRuns, 6, kRetryHelp, SteeringCommand<kRetrying>);
const Subcommand kCancelCommand(Group::kRuns, 7, kCancelHelp, SteeringCommand<kCancelling>);

}  // namespace
}  // namespace ablate
