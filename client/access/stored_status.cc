#include "client/access/stored_status.h"

#include <map>

#include "client/render/values.h"
#include "common/rpc/values.h"

namespace ablate {
namespace {

constexpr std::string_view kCounts = R"(
    SELECT sweep AS name, state, count(*), max(priority) AS priority,
           (SELECT runs_in_reserve FROM sweeps WHERE sweep = runs.sweep) AS runs_in_reserve,
           sum(sum(CASE WHEN state IN ('queued', 'running', 'paused') THEN step ELSE steps END))
               OVER whole AS steps_done,
           sum(sum(steps)) OVER whole AS steps_total
    FROM runs WHERE ?1 IN ('', sweep) GROUP BY sweep, state
    WINDOW whole AS (PARTITION BY sweep) ORDER BY sweep)";

constexpr std::string_view kRuns = R"(
    SELECT sweep, run, variant, placement, seed, grid, state, attempts, step, steps, ranks,
           arm, stage, tuned, CASE placement WHEN 'search' THEN layer_mixers END AS layer_mixers,
           CASE WHEN state IN ('queued', 'running', 'paused') THEN 'no coordinator is running'
                ELSE message END AS reason
    FROM runs WHERE ?1 IN ('', sweep)
    ORDER BY CASE state WHEN 'running' THEN 0 WHEN 'failed' THEN 1 WHEN 'queued' THEN 2
                        WHEN 'paused' THEN 3 ELSE 4 END,
             sweep, position
    LIMIT ?2)";

}  // namespace

v1::GetStatusResponse StoredStatus(const Reader& read, const std::string& sweep, int max_runs) {
  v1::GetStatusResponse status;
  std::map<std::string, v1::SweepStatus*> sweeps;
  const Table counts = read(kCounts, {sweep});
  for (const auto& row : counts.rows) {
    v1::SweepStatus*& summary = sweeps[TextOf(row[0])];
    if (summary == nullptr) summary = status.add_sweeps();
    FillFromRow(counts, row, *summary);
    (*summary->mutable_runs_by_state())[TextOf(row[1])] = IntegerOf(row[2]);
  }
  const Table runs = read(kRuns, {sweep, int64_t{max_runs}});
  for (const auto& row : runs.rows) {
    // A coordinator that this user cannot reach may have added the sweep meanwhile.
    if (v1::SweepStatus* summary = sweeps[TextOf(row[0])])
      FillFromRow(runs, row, *summary->add_runs());
  }
  return status;
}

}  // namespace ablate
