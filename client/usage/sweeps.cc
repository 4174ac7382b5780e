// From a sweep's file to its end.

#include "client/commands/init.h"
#include "client/commands/plan.h"
#include "client/commands/run.h"
#include "client/commands/submit.h"
#include "client/commands/wait.h"
#include "client/usage/commands.h"
#include "client/usage/options.h"

namespace ablate::usage {
namespace {

constexpr CommandHelp kInit = {"init", "Write a commented sweep file to start from",
                               "Never replaces a file.", "  ablate init hybrids.yaml"};

int Init(Arguments& arguments) {
  InitOptions options;
  arguments.Add({.name = "FILE", .help = "sweep.yaml by default"}, options.file);
  return ParseAndRun(arguments, InitCommand, options);
}

void AddReplace(Arguments& arguments, bool& replace) {
  arguments.AddSwitch("--replace", "Takes over this sweep from another user or file", replace);
}

constexpr CommandHelp kRun = {
    "run", "Train a sweep on this machine and print its results",
    R"(Starts a private coordinator and worker, and shows progress. Ctrl-C saves and
stops; the same command resumes, and reuses every run that has finished.)",
    R"(  ablate run examples/quickstart.yaml
  ablate run sweep.yaml --set train.lr=1e-3 --slots 2)"};

int Run(Arguments& arguments) {
  RunOptions options;
  AddSweepFile(arguments, options.file, options.overrides);
  arguments.Add({"--dir", "DIR", "Where runs are kept; ./ablate-runs by default"}, options.dir);
  AddSlots(arguments, options.slots);
  arguments.Add({"--metrics", "HOST:PORT", "Serves /metrics there, for Prometheus"},
                options.metrics);
  AddReplace(arguments, options.replace);
  AddFormat(arguments, options.format);
  return arguments.Parse() ? RunCommand(options) : kExitSuccess;
}

constexpr CommandHelp kPlan = {
    "plan", "Check a sweep file and list its runs with their costs",
    "Trains nothing and queues nothing. It runs no Python without --allow-code.",
    R"(  ablate plan sweep.yaml
  ablate plan sweep.yaml --set seeds=5 --format csv)"};

int Plan(Arguments& arguments) {
  PlanOptions options;
  AddSweepFile(arguments, options.file, options.overrides);
  arguments.AddSwitch("--allow-code", "Runs Python variants, for their runs' ids and sizes",
                      options.allow_code);
  AddFormat(arguments, options.format);
  return ParseAndRun(arguments, PlanCommand, options);
}

constexpr CommandHelp kSubmit = {
    "submit", "Queue a sweep on a coordinator",
    R"(The file's `name` names the sweep, and the latest file under a name defines it.
Dropping runs that another user or file has submitted needs --replace.
Runs that the coordinator knows are reused; failed and cancelled ones go on.
Runs of a higher `priority` start first, and others save and make room for them.)",
    R"(  ablate submit sweep.yaml --connect runs/connect.json
  ablate submit sweep.yaml --set priority=10 --format json)"};

int Submit(Arguments& arguments) {
  SubmitOptions options;
  AddSweepFile(arguments, options.file, options.overrides);
  arguments.Add({"--to-file", "FILE", "Writes the runs for a gRPC client, and submits none"},
                options.to_file);
  arguments.AddSwitch("--allow-code", "Lets --to-file run Python variants", options.allow_code);
  AddReplace(arguments, options.replace);
  return ParseAndPrint(arguments, SubmitCommand, options);
}

constexpr CommandHelp kWait = {
    "wait", "Wait for a sweep to end, with progress",
    R"(Reconnects if the coordinator goes away. The exit code is 1 if a run has failed
or was cancelled; a diverged run is a result. Ctrl-C leaves the sweep running.)",
    "  ablate wait hybrids && ablate results hybrids"};

int Wait(Arguments& arguments) {
  WaitOptions options;
  arguments.Add(SweepName(), options.sweep);
  AddSource(arguments, options.source);
  return arguments.Parse() ? WaitCommand(options) : kExitSuccess;
}

}  // namespace

std::vector<Subcommand> SweepCommands() {
  return {{kInit, Init}, {kRun, Run}, {kPlan, Plan}, {kSubmit, Submit}, {kWait, Wait}};
}

}  // namespace ablate::usage
