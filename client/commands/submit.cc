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
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "common/base/error.h"
#include "common/rpc/channel.h"
#include "server/store/text.h"

namespace ablate {
namespace {

// Long enough for a coordinator to restart, and short enough for someone who forgot to start one.
constexpr auto kPatience = std::chrono::seconds(10);
constexpr auto kRetryPause = std::chrono::milliseconds(250);

SubmitCounts TrySubmit(Connection& connection, const sweep::SweepPlan& plan) {
  for (const Dataset& dataset : plan.datasets) {
    if (connection.HasDataset(dataset.digest)) continue;
    Note(std::format("Sending {} of text to the coordinator.",
                     Counted(dataset.train_tokens + dataset.validation_tokens, "token")));
    connection.PutDataset(dataset.digest, dataset.dir);
  }
  for (const auto& [digest, path] : plan.evaluations) {
    if (!connection.HasDataset(digest)) connection.PutEvaluation(digest, path);
  }
  return connection.Submit(plan.submission);
}

// Nothing else would tell someone who submits and walks away.
void WarnOfRunsThatCannotStart(Connection& connection, const std::string& name) {
  ServiceStatus status;
  try {
    status = connection.GetStatus({.sweep = name, .max_runs = kMaxListedRuns});
  } catch (const Unreachable&) {
    return;  // The sweep is stored all the same.
  }
  const SweepProgress& sweep = status.sweeps.at(0);
  if (const std::string infeasible = InfeasibleRuns(sweep); !infeasible.empty()) {
    Note("Warning: " + infeasible);
  } else if (status.workers == 0 && sweep.Count("queued") > 0) {
    Note("No run can start yet: " + Obstacle(sweep));
  }
}

}  // namespace

Origin OriginOfFile(const std::filesystem::path& file, bool replaces) {
  std::error_code no_file;
  std::filesystem::path path = std::filesystem::canonical(file, no_file);
  if (!std::filesystem::is_regular_file(path, no_file)) path = std::filesystem::current_path();
  const passwd* account = getpwuid(getuid());
  return {.user = account == nullptr ? std::to_string(getuid()) : server::OneLine(account->pw_name),
          .path = server::OneLine(path.native()),
          .replaces = replaces};
}

SubmitCounts SubmitPlan(Connection& connection, const sweep::SweepPlan& plan) {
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

std::string DescribeSubmission(const std::string& sweep, const SubmitCounts& counts) {
  const std::string reserve =
      counts.in_reserve == 0 ? ""
                             : std::format(" In reserve for open verdicts: {}.", counts.in_reserve);
  return std::format("Sweep {} has {}: {} reused, {} new; {} dropped.{}", Printable(sweep),
                     Counted(counts.reused + counts.added, "run"), counts.reused, counts.added,
                     counts.dropped, reserve);
}

void SubmitCommand(const SubmitOptions& options) {
  const auto judge = [&](auto& trials) {
    for (const sweep::Trial& trial : trials) {
      if (trial.file.empty() || options.to_file.empty() || options.allow_code) continue;
      throw BadInput(
          std::format("{} must run, with your rights, before its runs can be written; read it, and "
                      "pass --allow-code if you trust it",
                      trial.file));
    }
    return JudgeAllVariants(trials);
  };
  sweep::SweepPlan plan = sweep::PlanSweep(options.file, options.overrides, Note, judge);
  plan.submission.origin = OriginOfFile(options.file, options.replace);
  if (!options.to_file.empty()) {
    WriteSubmissionFile(plan, options.to_file);
    Note(std::format("Wrote {}; nothing was submitted.", options.to_file.string()));
    return;
  }
  Connection connection(ConnectFileOf(options.source));
  const SubmitCounts counts = SubmitPlan(connection, plan);
  const std::string& sweep = plan.submission.name;
  if (options.format == Format::kTable) {
    std::cout << DescribeSubmission(sweep, counts) << '\n';
  } else {
    Print({.columns = {"sweep", "runs", "reused", "new", "dropped", "priority", "in_reserve"},
           .rows = {{sweep, counts.reused + counts.added, counts.reused, counts.added,
                     counts.dropped, int64_t{plan.submission.priority}, counts.in_reserve}}},
          options.format, std::cout);
  }
  std::cout.flush();
  WarnOfRunsThatCannotStart(connection, sweep);
}

}  // namespace ablate
