#include <algorithm>
#include <format>
#include <iostream>
#include <utility>

#include "client/access/attempt_notes.h"
#include "client/access/connection.h"
#include "client/access/names.h"
#include "client/access/stored_status.h"
#include "client/render/columns.h"
#include "client/render/failures.h"
#include "client/render/labels.h"
#include "client/render/note.h"
#include "client/render/progress.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/study/labels.h"

namespace ablate {
namespace {

// Of all sweeps, where none is named.
constexpr int kRunsInOverview = 20;
constexpr size_t kReasonWidth = 160;

struct Snapshot {
  v1::GetStatusResponse status;
  bool live = false;
};

Snapshot TakeSnapshot(const Source& source, const std::string& sweep, int max_runs) {
  const Reader read = OpenReader(source);
  if (!sweep.empty()) RequireSweep(read, sweep);
  Snapshot snapshot;
  try {
    Connection connection(ConnectFileOf(source));
    snapshot = {.status = GetStatus(connection, sweep, max_runs), .live = true};
  } catch (const Error&) {
    // The folder's connect file may be missing, another user's, or left by a coordinator whose
    // port is now closed or someone else's.
    if (source.dir.empty()) throw;
    snapshot.status = StoredStatus(read, sweep, max_runs);
  }
  for (std::string& note : FallbackNotes(read, sweep)) {
    snapshot.status.add_notices(std::move(note));
  }
  return snapshot;
}

Table SweepTable(const v1::GetStatusResponse& status) {
  Table table = {.columns = {"sweep", "runs"}};
  table.columns.insert(table.columns.end(), kRunStates.begin(), kRunStates.end());
  table.columns.insert(table.columns.end(),
                       {"steps_done", "steps_total", "priority", "in_reserve"});
  for (const v1::SweepStatus& sweep : status.sweeps()) {
    std::vector<Value> row = {sweep.name(), TotalRuns(sweep)};
    for (const std::string_view state : kRunStates) row.emplace_back(RunsIn(sweep, state));
    row.insert(row.end(), {sweep.steps_done(), sweep.steps_total(), int64_t{sweep.priority()},
                           sweep.runs_in_reserve()});
    table.rows.push_back(std::move(row));
  }
  return table;
}

// Users' copies of deploy/slurm/sweep.sbatch read `infeasible` from the end of the line.
Table RunTable(const v1::SweepStatus& sweep) {
  Table table = {.columns = {"sweep", "run", "variant", "placement", "seed", "grid", "state",
                             "attempts", "step", "steps", "train_loss", "tokens_per_second",
                             "worker", "reason", "ranks", "arm", "stage", "tuned", "infeasible"}};
  for (const v1::RunStatus& run : sweep.runs()) {
    table.rows.push_back(
        {sweep.name(), run.run(), run.variant(), run.placement(), static_cast<int64_t>(run.seed()),
         JsonText{run.grid()}, run.state(), int64_t{run.attempts()}, run.step(), run.steps(),
         run.has_train_loss() ? run.train_loss() : Value(),
         run.has_tokens_per_second() ? run.tokens_per_second() : Value(), TextOrNull(run.worker()),
         TextOrNull(run.reason()), run.ranks() > 0 ? Value(int64_t{run.ranks()}) : Value(),
         run.arm(), run.stage(), run.tuned().empty() ? Value() : JsonText{run.tuned()},
         JsonText{run.infeasible() ? "true" : "false"}});
  }
  return table;
}

std::string Detail(const v1::RunStatus& run) {
  if (!run.reason().empty()) {
    return Truncate(Printable(run.reason().substr(0, run.reason().find('\n'))), kReasonWidth);
  }
  std::string detail = run.has_train_loss() ? std::format("loss {:.3f}", run.train_loss()) : "";
  if (!run.worker().empty()) detail += (detail.empty() ? "on " : " on ") + run.worker();
  return detail;
}

// A column is left out where it would say nothing. Named arms take the place of variants.
void PrintRuns(const std::vector<v1::RunStatus>& runs) {
  if (runs.empty()) return;
  const auto settings = [](const v1::RunStatus& run) {
    return SettingsLabel(run.grid(), run.tuned());
  };
  const bool has_grid = std::ranges::count(runs, "", settings) < std::ssize(runs);
  const bool has_stages =
      std::ranges::count(runs, kVerdictStage, &v1::RunStatus::stage) < std::ssize(runs);
  const auto layers = [](const v1::RunStatus& run) {
    return run.layer_mixers().empty() ? "" : LayerMap(run.layer_mixers());
  };
  const bool has_search =
      std::ranges::count(runs, "", &v1::RunStatus::layer_mixers) < std::ssize(runs);
  const bool has_gangs = std::ranges::max(runs, {}, &v1::RunStatus::ranks).ranks() > 1;
  const bool by_arm = std::ranges::any_of(runs, [](const v1::RunStatus& run) {
    return IsNamedArm(run.arm(), run.variant(), run.placement());
  });
  std::vector<std::vector<std::string>> rows = {
      {"run", by_arm ? "arm" : "variant", by_arm ? "" : "placement", has_search ? "layers" : "",
       has_grid ? "grid" : "", has_stages ? "stage" : "", "seed", has_gangs ? "ranks" : "", "state",
       "step", ""}};
  for (const v1::RunStatus& run : runs) {
    rows.push_back({run.run(), by_arm ? run.arm() : run.variant(), by_arm ? "" : run.placement(),
                    layers(run), settings(run), has_stages ? run.stage() : "",
                    std::to_string(run.seed()),
                    has_gangs && run.ranks() > 0 ? std::to_string(run.ranks()) : "", run.state(),
                    std::format("{}/{}", run.step(), run.steps()), Detail(run)});
  }
  using enum Align;
  const std::vector alignments = {kLeft,  kLeft,  kLeft, kLeft,  kLeft, kLeft,
                                  kRight, kRight, kLeft, kRight, kLeft};
  for (const std::string& line : AlignColumns(std::move(rows), alignments)) {
    std::cout << "  " << line << '\n';
  }
}

// An overview leaves out the runs that need no attention, and the logs of those that failed.
void PrintSweep(const v1::SweepStatus& sweep, bool overview) {
  const std::string name = Printable(sweep.name());
  const std::string priority = std::format(" (priority {})", sweep.priority());
  const std::string stage =
      UnfinishedRuns(sweep) == 0 ? "ended" : std::format("{}% done", PercentDone(sweep));
  std::cout << std::format("\n{}{}: {}; {}\n", name, sweep.priority() == 0 ? "" : priority, stage,
                           StateCounts(sweep));
  std::vector<v1::RunStatus> runs(sweep.runs().begin(), sweep.runs().end());
  std::erase_if(runs, [&](const v1::RunStatus& run) {
    return overview && HasEnded(run.state()) && run.state() != "failed";
  });
  PrintRuns(runs);
  const int64_t unlisted = UnfinishedRuns(sweep) + RunsIn(sweep, "failed") - std::ssize(runs);
  if (!overview) {
    const std::string failures = DescribeFailures(sweep);
    if (!failures.empty()) std::cout << '\n' << failures << '\n';
  } else if (unlisted > 0) {
    std::cout << std::format("  and {} more: `ablate status {}`\n", unlisted, name);
  } else if (RunsIn(sweep, "failed") > 0) {
    std::cout << std::format("  `ablate status {}` shows the end of a failed run's log.\n", name);
  }
}

void PrintForTerminal(const Snapshot& snapshot, bool overview) {
  const v1::GetStatusResponse& status = snapshot.status;
  if (snapshot.live) {
    std::cout << std::format("The coordinator has {} with {} in service.\n",
                             Counted(status.workers(), "worker"), Counted(status.slots(), "slot"));
  } else {
    std::cout << "No coordinator answers, so this is the stored state.\n";
  }
  for (const std::string& notice : status.notices()) std::cout << Printable(notice) << '\n';
  if (status.sweeps().empty()) std::cout << "There are no sweeps yet; `ablate submit` adds one.\n";
  for (const v1::SweepStatus& sweep : status.sweeps()) PrintSweep(sweep, overview);
  std::cout.flush();
}

constexpr CommandHelp kStatusHelp = {
    "status", "Show sweeps, and why runs wait or failed",
    R"(With a sweep's name, lists all its runs. In JSON and CSV, a row is a sweep, or
with a name a run. With --dir, it is live if a coordinator runs there.)",
    R"(  ablate status
  ablate status hybrids --dir runs --format json)"};

void StatusCommand(Arguments& arguments) {
  std::string sweep;
  Source source;
  Format format = Format::kTable;
  arguments.Add({.name = "SWEEP", .help = "Lists all runs of this sweep"}, sweep);
  AddSource(arguments, source);
  AddFormat(arguments, format);
  arguments.Parse();

  const bool overview = sweep.empty();
  const Snapshot snapshot =
      TakeSnapshot(ResolveSource(source), sweep, overview ? kRunsInOverview : kMaxListedRuns);
  const v1::GetStatusResponse& status = snapshot.status;
  if (format == Format::kTable) {
    PrintForTerminal(snapshot, overview);
  } else {
    Print(overview ? SweepTable(status) : RunTable(status.sweeps().at(0)), format, std::cout);
    for (const std::string& notice : status.notices()) Note(notice);
  }
  if (overview) return;
  const v1::SweepStatus& listed = status.sweeps().at(0);
  if (listed.runs_size() < TotalRuns(listed)) {
    Note(std::format("These are {} of {} runs; `ablate query` reads them all from the view `runs`.",
                     listed.runs_size(), TotalRuns(listed)));
  }
}

const Subcommand kStatusCommand(Group::kRuns, 1, kStatusHelp, StatusCommand);

}  // namespace
}  // namespace ablate
