#include "client/commands/submit.h"

#include <pwd.h>
#include <unistd.h>

#include <chrono>
#include <format>
#include <iostream>
#include <optional>
#include <thread>

#include "client/access/submission_wire.h"
#include "client/commands/trial_runner.h"
#include "client/data/pretrained_model.h"
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/rpc/channel.h"
#include "server/store/text.h"

namespace ablate {
namespace {

// Long enough for a coordinator to restart, and short enough for someone who forgot to start one.
constexpr auto kPatience = std::chrono::seconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(250);

bool CoordinatorHas(Connection& connection, const std::string& digest) {
  v1::HasDatasetRequest request;
  request.set_digest(digest);
  // The coordinator may have to read all of it. Keepalives end the call if it has been lost.
  return connection.Ask<v1::HasDatasetResponse>(request, std::chrono::hours(24)).present();
}

v1::SubmitResponse TrySubmit(Connection& connection, const sweep::SweepPlan& plan) {
  for (const Dataset& dataset : plan.datasets) {
    if (CoordinatorHas(connection, dataset.digest)) continue;
    Note(std::format("Sending {} of text to the coordinator.",
                     Counted(dataset.train_tokens + dataset.validation_tokens, "token")));
    connection.PutDataset(dataset.digest, dataset.dir);
  }
  for (const auto& [digest, model] : sweep::PretrainedModelsOf(plan)) {
    if (CoordinatorHas(connection, digest)) continue;
    Note(std::format("Sending the weights of {} to the coordinator.", model->dir().string()));
    connection.PutInitialWeights(digest, model->Pieces());
  }
  for (const auto& [digest, path] : plan.evaluations) {
    if (!CoordinatorHas(connection, digest)) connection.PutEvaluation(digest, path);
  }
  return connection.Submit(plan.submission);
}

// Nothing else would tell someone who submits and walks away.
void WarnOfRunsThatCannotStart(Connection& connection, const std::string& name) {
  v1::GetStatusResponse status;
  try {
    status = GetStatus(connection, name, kMaxListedRuns);
  } catch (const Unreachable&) {
    return;  // The sweep is stored all the same.
  }
  const v1::SweepStatus& sweep = status.sweeps().at(0);
  if (const std::string infeasible = InfeasibleRuns(sweep); !infeasible.empty()) {
    Note("Warning: " + infeasible);
  } else if (status.workers() == 0 && RunsIn(sweep, "queued") > 0) {
    Note("No run can start yet: " + Obstacle(sweep));
  }
}

constexpr CommandHelp kSubmitHelp = {
    "submit", "Queue a sweep on a coordinator",
    R"(The file's `name` names the sweep, and the latest file under a name defines it.
Dropping runs that another user or file has submitted needs --replace.
Runs that the coordinator knows are reused; failed and cancelled ones go on.
Runs of a higher `priority` start first, and others save and make room for them.)",
    R"(  ablate submit sweep.yaml --connect runs/connect.json
  ablate submit sweep.yaml --set priority=10 --format json)"};

void SubmitCommand(Arguments& arguments) {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  Source source;
  std::filesystem::path to_file;  // If set, the plan goes there and to no coordinator.
  bool replace = false;
  bool allow_code = false;  // Lets to_file run a Python variant.
  Format format = Format::kTable;
  AddSweepFile(arguments, file, overrides);
  arguments.Add({"--to-file", "FILE", "Writes the runs for a gRPC client, and submits none"},
                to_file);
  arguments.AddSwitch("--allow-code", "Lets --to-file run Python variants", allow_code);
  AddReplace(arguments, replace);
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  const auto judge = [&](auto& trials) {
    for (const sweep::Trial& trial : trials) {
      if (trial.file.empty() || to_file.empty() || allow_code) continue;
      throw BadInput(
          std::format("{} must run, with your rights, before its runs can be written; read it, and "
                      "pass --allow-code if you trust it",
                      trial.file));
    }
    return JudgeAllVariants(trials);
  };
  sweep::SweepPlan plan = sweep::PlanSweep(file, overrides, Note, judge);
  SignOrigin(file, replace, plan.submission.origin);
  if (!to_file.empty()) {
    plan.submission.origin.files.clear();  // They would be wrong once a program changes the runs.
    WriteSubmissionFile(plan, to_file);
    Note(std::format("Wrote {}; nothing was submitted.", to_file.string()));
    return;
  }
  Connection connection(ConnectFileOf(source));
  const v1::SubmitResponse counts = SubmitPlan(connection, plan);
  const std::string& sweep = plan.submission.name;
  if (format == Format::kTable) {
    std::cout << DescribeSubmission(sweep, counts) << '\n';
  } else {
    Print({.columns = {"sweep", "runs", "reused", "new", "dropped", "priority", "in_reserve"},
           .rows = {{sweep, counts.reused() + counts.added(), counts.reused(), counts.added(),
                     counts.dropped(), int64_t{plan.submission.priority}, counts.in_reserve()}}},
          format, std::cout);
  }
  std::cout.flush();
  WarnOfRunsThatCannotStart(connection, sweep);
}

const Subcommand kSubmitCommand(Group::kSweeps, 4, kSubmitHelp, SubmitCommand);

}  // namespace

void SignOrigin(const std::filesystem::path& file, bool replaces, Origin& origin) {
  std::error_code no_file;
  std::filesystem::path path = std::filesystem::canonical(file, no_file);
  if (!std::filesystem::is_regular_file(path, no_file)) path = std::filesystem::current_path();
  const passwd* account = getpwuid(getuid());
  origin.user = account == nullptr ? std::to_string(getuid()) : server::OneLine(account->pw_name);
  origin.path = server::OneLine(path.native());
  origin.replaces = replaces;
}

v1::SubmitResponse SubmitPlan(Connection& connection, const sweep::SweepPlan& plan) {
  using Clock = std::chrono::steady_clock;
  // Repeating is safe: datasets and runs are named by their content, and a sweep is replaced whole.
  for (std::optional<Clock::time_point> deadline;;) {
    try {
      return TrySubmit(connection, plan);
    } catch (const Unreachable&) {
      if (!deadline) {
        deadline = Clock::now() + kPatience;
        Note("The coordinator does not answer; trying again.");
      }
      if (Clock::now() >= *deadline) throw;
      std::this_thread::sleep_for(kRetryPause);
    }
  }
}

std::string DescribeSubmission(const std::string& sweep, const v1::SubmitResponse& counts) {
  const std::string reserve =
      counts.in_reserve() == 0
          ? ""
          : std::format(" In reserve for open verdicts: {}.", counts.in_reserve());
  return std::format("Sweep {} has {}: {} reused, {} new; {} dropped.{}", Printable(sweep),
                     Counted(counts.reused() + counts.added(), "run"), counts.reused(),
                     counts.added(), counts.dropped(), reserve);
}

}  // namespace ablate
