#include "server/metrics/sweep_grid.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/rpc/status.h"
#include "common/rpc/values.h"
#include "server/coordinator/errors.h"
#include "server/store/query.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;
using std::get;

constexpr int kMaxCells = 1000;
constexpr size_t kMaxMessageBytes = 500;

// A row for each state of each cell, with the cells in the sweep's order. A diverged run's loss is
// NULL, so the mean leaves it out, as it does the trials of tuning. Losses in several units are all
// left out.
constexpr std::string_view kCells = R"(
    SELECT state, count(*),
           sum(CASE WHEN state IN ('queued', 'running', 'paused') THEN step ELSE steps END),
           sum(steps), min(min(position)) OVER cell AS first, arm, variant, placement, grid,
           sum(sum(value)) OVER cell / sum(count(value)) OVER cell AS val_loss
    FROM runs LEFT JOIN _result ON _result.run = runs.run AND metric = 'val_loss'
                                AND stage = 'verdict'
        AND (SELECT count(DISTINCT json_extract(labels, '$.unit')) FROM _cell WHERE sweep = ?1) <= 1
    WHERE sweep = ?1 GROUP BY arm, variant, placement, grid, state
    WINDOW cell AS (PARTITION BY arm, variant, placement, grid) ORDER BY first)";

constexpr std::string_view kFailures = R"(
    SELECT run, attempt, arm, variant, placement, grid, tuned, seed, outcome, message,
           max(0.0, 86400 * (julianday('now') - julianday(ended_at))) AS age_seconds
    FROM _member JOIN _attempt USING (run) CROSS JOIN _labelled USING (sweep, position)
    WHERE sweep = ?1 AND outcome NOT IN ('succeeded', 'interrupted')
    ORDER BY ended_at DESC LIMIT 5)";

void Add(v1::Tally& tally, const std::vector<Value>& row) {
  (*tally.mutable_runs_by_state())[get<std::string>(row[0])] += get<int64_t>(row[1]);
  tally.set_steps_done(tally.steps_done() + get<int64_t>(row[2]));
  tally.set_steps_total(tally.steps_total() + get<int64_t>(row[3]));
}

// Keeps the cells that are at work, and then the first of the others.
void AddCells(std::vector<v1::Cell> cells, v1::WatchedSweep& grid) {
  const auto at_work = [](const v1::Cell& cell) { return RunsIn(cell.tally(), "running") > 0; };
  int64_t room = kMaxCells - std::ranges::count_if(cells, at_work);
  for (v1::Cell& cell : cells) {
    if (grid.cells_size() < kMaxCells && (at_work(cell) || room-- > 0)) {
      *grid.add_cells() = std::move(cell);
    }
  }
}

}  // namespace

v1::WatchedSweep ReadSweepGrid(const fs::path& dir, const std::string& sweep) {
  v1::WatchedSweep grid;
  grid.set_name(sweep);
  const Table states = QueryDatabase(dir, kCells, {sweep});
  if (states.rows.empty()) {
    throw NotFound(std::format("there is no sweep '{}'; `ablate status` lists them", sweep));
  }
  std::vector<v1::Cell> cells;
  int64_t first = -1;
  for (const std::vector<Value>& row : states.rows) {
    if (std::exchange(first, get<int64_t>(row[4])) != get<int64_t>(row[4])) {
      FillFromRow(states, row, cells.emplace_back());
    }
    Add(*grid.mutable_tally(), row);
    Add(*cells.back().mutable_tally(), row);
  }
  AddCells(std::move(cells), grid);

  const Table failures = QueryDatabase(dir, kFailures, {sweep});
  for (const std::vector<Value>& row : failures.rows) {
    v1::Failure& failure = *grid.add_failures();
    FillFromRow(failures, row, failure);
    failure.set_message(Abridged(failure.message(), kMaxMessageBytes));
  }
  return grid;
}

std::string LatestSweep(const fs::path& dir) {
  const Table latest =
      QueryDatabase(dir, "SELECT name FROM _sweep ORDER BY submitted DESC LIMIT 1");
  return latest.rows.empty() ? "" : get<std::string>(latest.rows[0][0]);
}

}  // namespace ablate::server
