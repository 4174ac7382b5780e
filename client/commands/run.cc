#include <chrono>
#include <format>
#include <functional>
#include <optional>
#include <thread>
#include <utility>

#include "client/access/connection.h"
#include "client/access/local_service.h"
#include "client/commands/results.h"
#include "client/commands/submit.h"
#include "client/commands/trial_runner.h"
#include "client/commands/wait.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/sweep/plan.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/rpc/channel.h"
#include "server/metrics/exporter.h"

namespace ablate {
namespace {

struct RunOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::filesystem::path dir = kDefaultDirectory;
  int slots = 0;        // 0 is one for each GPU, or as many as fit the cores.
  std::string metrics;  // HOST:PORT for Prometheus, or empty.
  bool replace = false;
  Format format = Format::kTable;
};

// Why the sweep would never end if nothing changed. Empty if it is on its way.
std::string WhyStuck(const v1::SweepStatus& sweep, int workers) {
  for (const v1::RunStatus& run : sweep.runs()) {
    if (run.reason().starts_with("the coordinator cannot write")) {
      return run.reason() + "\nMake room, and run the same command to resume.";
    }
  }
  if (RunsIn(sweep, "running") > 0 || UnfinishedRuns(sweep) == 0) return "";
  if (RunsIn(sweep, "queued") == 0) {
    return "the unfinished runs are paused; run the same command to resume them";
  }
  std::string obstacle;
  for (const v1::RunStatus& run : sweep.runs()) {
    if (run.state() != "queued") continue;
    if (!run.infeasible() && workers > 0) return "";
    obstacle = std::format("run {} cannot start: {}", run.run(), run.reason());
  }
  return obstacle;
}

// A service can wait for an operator. This command has none, so it gives up and says why.
class ObstacleWatch {
 public:
  ObstacleWatch(Connection& connection, std::string sweep)
      : connection_(connection), sweep_(std::move(sweep)) {}

  // Throws Error once an obstacle has lasted for some seconds.
  void Check() {
    if (Clock::now() < next_check_) return;
    next_check_ = Clock::now() + std::chrono::seconds(1);
    v1::GetStatusResponse status;
    try {
      status = GetStatus(connection_, sweep_, kRunsListed);
    } catch (const Unreachable&) {
      return;  // Waiting for the sweep deals with that.
    }
    const std::string obstacle = WhyStuck(status.sweeps().at(0), status.workers());
    sightings_ = obstacle.empty() ? 0 : sightings_ + 1;
    if (sightings_ >= kSightings) throw Error(obstacle);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kRunsListed = 100;
  static constexpr int kSightings = 5;

  Connection& connection_;
  const std::string sweep_;
  Clock::time_point next_check_;
  int sightings_ = 0;
};

// Under `device: auto`, a run stays on the kind of device that it started on.
void RequireNoRunFromGpu(Connection& connection, const std::string& sweep) {
  const Table runs = connection.Query(R"(
      SELECT 1 FROM runs JOIN attempts USING (run)
      WHERE sweep = ?1 AND state IN ('queued', 'running') AND attempt = runs.attempts
        AND attempts.device = 'cuda')",
                                      {sweep});
  if (runs.rows.empty()) return;
  throw Error(
      "some runs started on a GPU, and none is usable here; resume them where there is one, or add "
      "--set resources.device=cpu");
}

// Or else the first line of progress would ask the user to start one.
void AwaitWorker(Connection& connection, const std::function<bool()>& should_stop) {
  // It never counts if it is drained, or if its arrival cannot be stored.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  try {
    while (!should_stop() && GetStatus(connection, "").workers() == 0 &&
           std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  } catch (const Unreachable&) {
    return;  // Waiting for the sweep deals with that.
  }
}

// Returns the exit code, with nothing left running.
int Train(const sweep::SweepPlan& plan, const LocalWorker& worker, const RunOptions& options) {
  const std::string& sweep = plan.submission.name;
  LocalService service(options.dir, sweep, options.metrics);
  Connection connection(service.connect_file());
  // Until the worker starts there is nothing to save, so a signal may simply end the process.
  std::optional<StopSignals> signals;
  WaitOutcome outcome = WaitOutcome::kStopped;
  try {
    Note(DescribeSubmission(sweep, SubmitPlan(connection, plan)));
    const bool has_work = UnfinishedRuns(GetStatus(connection, sweep).sweeps().at(0)) > 0;
    if (has_work && worker.lacks_gpu) RequireNoRunFromGpu(connection, sweep);
    signals.emplace();
    const auto should_stop = [&] {
      if (signals->Check() != StopRequest::kNone) return true;
      service.CheckHealth();
      return false;
    };
    if (has_work) {
      if (worker.shared_gpus > 0) {
        Note(
            std::format("Up to {} runs share {}, so their speeds are not measured; --slots {} "
                        "gives each its own.",
                        worker.slots, Counted(worker.shared_gpus, "GPU"), worker.shared_gpus));
      }
      service.StartWorker(worker);
      AwaitWorker(connection, should_stop);
    }
    ObstacleWatch obstacles(connection, sweep);
    outcome = WaitForSweep(connection, sweep, [&] {
      if (should_stop()) return true;
      obstacles.Check();
      return false;
    });
  } catch (const Error&) {
    if (!signals) {
      service.CheckHealth();  // The coordinator's death explains more than the call that failed.
      throw;
    }
    service.Stop(*signals);
    throw;
  }

  if (outcome != WaitOutcome::kStopped) {
    service.Stop(*signals);
    return outcome == WaitOutcome::kCompleted ? kExitSuccess : kExitFailure;
  }
  Note("The runs under way finish their step and save. Press Ctrl-C again to stop at once.");
  const bool orderly = service.Stop(*signals);
  Note(std::format("{} Run the same command to resume from the checkpoints in {}.",
                   orderly ? "Stopped." : "Stopped without saving.", options.dir.string()));
  return kExitSignalBase + signals->first_signal();
}

constexpr CommandHelp kRunHelp = {
    "run", "Train a sweep on this machine and print its results",
    R"(Starts a private coordinator and worker, and shows progress. Ctrl-C saves and
stops; the same command resumes, and reuses every run that has finished.)",
    R"(  ablate run examples/quickstart.yaml
  ablate run sweep.yaml --set train.lr=1e-3 --slots 2)"};

int RunCommand(Arguments& arguments) {
  RunOptions options;
  AddSweepFile(arguments, options.file, options.overrides);
  arguments.Add({"--dir", "DIR", "Where runs are kept; ./ablate-runs by default"}, options.dir);
  AddSlots(arguments, options.slots);
  arguments.Add({"--metrics", "HOST:PORT", "Serves /metrics there, for Prometheus"},
                options.metrics);
  AddReplace(arguments, options.replace);
  AddFormat(arguments, options.format);
  arguments.Parse();

  // Whatever can be refused is, before the folder is made.
  if (!options.metrics.empty()) server::ChooseMetricsEndpoint(options.metrics, options.dir);
  sweep::SweepPlan plan = sweep::PlanSweep(options.file, options.overrides, Note, JudgeAllVariants);
  SignOrigin(options.file, options.replace, plan.submission.origin);
  const LocalWorker worker = FitLocalWorker(plan.submission, options.slots);

  const int exit_code = Train(plan, worker, options);
  if (exit_code >= kExitSignalBase) return exit_code;
  try {
    PrintResults(
        {.sweep = plan.submission.name, .source = {.dir = options.dir}, .format = options.format});
  } catch (const SeveralUnits& refusal) {
    Note(std::format("`ablate results` has no one table for it: {}.", refusal.what()));
  }
  return exit_code;
}

const Subcommand kRunCommand(Group::kSweeps, 2, kRunHelp, RunCommand);

}  // namespace
}  // namespace ablate
