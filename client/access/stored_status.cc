#include "client/access/stored_status.h"

#include "client/render/values.h"

namespace ablate {
namespace {

constexpr std::string_view kCounts = R"(
    SELECT sweep, state, count(*), sum(step), sum(steps), max(priority),
           (SELECT runs_in_reserve FROM sweeps WHERE sweep = runs.sweep) FROM runs
    WHERE ?1 IN ('', sweep) GROUP BY sweep, state)";

constexpr std::string_view kRuns = R"(
    SELECT sweep, run, variant, placement, seed, grid, state, attempts, step, steps, message,
           ranks
    FROM runs WHERE ?1 IN ('', sweep)
    ORDER BY CASE state WHEN 'running' THEN 0 WHEN 'failed' THEN 1 WHEN 'queued' THEN 2
                        WHEN 'paused' THEN 3 ELSE 4 END,
             sweep, position
    LIMIT ?2)";

}  // namespace

ServiceStatus StoredStatus(const Reader& read, const StatusRequest& request) {
  std::map<std::string, SweepProgress> sweeps;
  for (const auto& row : read(kCounts, {request.sweep}).rows) {
    SweepProgress& sweep = sweeps[TextOf(row[0])];
    const std::string state = TextOf(row[1]);
    sweep.runs_by_state[state] = IntegerOf(row[2]);
    sweep.steps_done += IntegerOf(HasEnded(state) ? row[4] : row[3]);
    sweep.steps_total += IntegerOf(row[4]);
    sweep.priority = static_cast<int>(IntegerOf(row[5]));
    sweep.runs_in_reserve = IntegerOf(row[6]);
  }
  for (const auto& row : read(kRuns, {request.sweep, int64_t{request.max_runs}}).rows) {
    const std::string state = TextOf(row[6]);
    sweeps[TextOf(row[0])].runs.push_back(
        {.run = TextOf(row[1]),
         .variant = TextOf(row[2]),
         .placement = TextOf(row[3]),
         .seed = static_cast<uint64_t>(IntegerOf(row[4])),
         .grid = TextOf(row[5]),
         .state = state,
         .attempts = static_cast<int>(IntegerOf(row[7])),
         .step = IntegerOf(row[8]),
         .steps = IntegerOf(row[9]),
         .reason = HasEnded(state) ? TextOf(row[10]) : "no coordinator is running",
         .ranks = static_cast<int>(IntegerOf(row[11]))});
  }
  ServiceStatus status;
  for (auto& [name, sweep] : sweeps) {
    sweep.name = name;
    status.sweeps.push_back(std::move(sweep));
  }
  return status;
}

}  // namespace ablate
