#include "server/metrics/sweep_grid.h"

#include <algorithm>
#include <format>

#include "server/coordinator/errors.h"
#include "server/store/query.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;
using std::get;

constexpr size_t kMaxCells = 1000;
constexpr size_t kMaxMessageBytes = 500;

// A row for each state of each cell, with the cells in the sweep's order. A diverged run's loss is
// NULL, so the mean leaves it out.
constexpr std::string_view kCells = R"(
    SELECT variant, placement, grid, state, count(*),
           sum(CASE WHEN state IN ('queued', 'running', 'paused') THEN step ELSE steps END),
           sum(steps), sum(sum(value)) OVER cell / sum(count(value)) OVER cell,
           min(min(position)) OVER cell AS first
    FROM runs LEFT JOIN _result ON _result.run = runs.run AND metric = 'val_loss'
    WHERE sweep = ?1 GROUP BY variant, placement, grid, state
    WINDOW cell AS (PARTITION BY variant, placement, grid) ORDER BY first)";

constexpr std::string_view kFailures = R"(
    SELECT run, attempt, variant, placement, grid, seed, outcome, ifnull(message, ''),
           max(0.0, 86400 * (julianday('now') - julianday(ended_at)))
    FROM _member JOIN _attempt USING (run)
    WHERE sweep = ?1 AND outcome NOT IN ('succeeded', 'interrupted')
    ORDER BY ended_at DESC LIMIT 5)";

void Add(Tally& tally, const std::vector<Value>& row) {
  tally.runs_by_state[get<std::string>(row[3])] += get<int64_t>(row[4]);
  tally.steps_done += get<int64_t>(row[5]);
  tally.steps_total += get<int64_t>(row[6]);
}

// Keeps the cells that are at work, and then the first of the others.
void Thin(std::vector<Cell>& cells) {
  const auto at_work = [](const Cell& cell) {
    return cell.tally.runs_by_state.contains("running");
  };
  int64_t room = int64_t{kMaxCells} - std::ranges::count_if(cells, at_work);
  std::vector<Cell> kept;
  for (Cell& cell : cells) {
    if (kept.size() < kMaxCells && (at_work(cell) || room-- > 0)) kept.push_back(std::move(cell));
  }
  cells = std::move(kept);
}

std::vector<Failure> ReadFailures(const fs::path& dir, const std::string& sweep) {
  std::vector<Failure> failures;
  for (const std::vector<Value>& row : QueryDatabase(dir, kFailures, {sweep}).rows) {
    failures.push_back({.run = get<std::string>(row[0]),
                        .attempt = static_cast<int>(get<int64_t>(row[1])),
                        .variant = get<std::string>(row[2]),
                        .placement = get<std::string>(row[3]),
                        .grid = get<std::string>(row[4]),
                        .seed = get<int64_t>(row[5]),
                        .outcome = get<std::string>(row[6]),
                        .message = Abridged(get<std::string>(row[7]), kMaxMessageBytes),
                        .age_seconds = get<double>(row[8])});
  }
  return failures;
}

}  // namespace

SweepGrid ReadSweepGrid(const fs::path& dir, const std::string& sweep) {
  SweepGrid grid{.name = sweep};
  int64_t first = -1;
  for (const std::vector<Value>& row : QueryDatabase(dir, kCells, {sweep}).rows) {
    if (get<int64_t>(row[8]) != first) {
      first = get<int64_t>(row[8]);
      grid.cells.push_back(
          {get<std::string>(row[0]), get<std::string>(row[1]), get<std::string>(row[2])});
    }
    Add(grid.tally, row);
    Add(grid.cells.back().tally, row);
    if (const auto* loss = std::get_if<double>(&row[7])) grid.cells.back().val_loss = *loss;
  }
  if (grid.cells.empty()) {
    throw NotFound(std::format("there is no sweep '{}'; `ablate status` lists them", sweep));
  }
  Thin(grid.cells);
  grid.failures = ReadFailures(dir, sweep);
  return grid;
}

std::string LatestSweep(const fs::path& dir) {
  const Table latest =
      QueryDatabase(dir, "SELECT name FROM _sweep ORDER BY submitted DESC LIMIT 1");
  return latest.rows.empty() ? "" : get<std::string>(latest.rows[0][0]);
}

}  // namespace ablate::server
