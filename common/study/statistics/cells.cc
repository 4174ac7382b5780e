#include "common/study/statistics/cells.h"

#include <algorithm>
#include <cmath>

#include "common/base/json.h"

namespace ablate {
namespace {

// A run without a value has no evaluation either, and is counted in the first cell of its labels.
std::vector<Cell> Collect(const std::vector<RunResult>& runs) {
  std::map<CellLabels, std::string> first_evaluation;
  for (const RunResult& run : runs) {
    if (run.value) first_evaluation.try_emplace(run.labels, run.evaluation);
  }
  std::vector<Cell> cells;
  std::map<std::pair<CellLabels, std::string>, size_t> index;
  for (const RunResult& run : runs) {
    const auto first = first_evaluation.find(run.labels);
    const bool measured = first != first_evaluation.end();
    const std::string& evaluation = measured && !run.value ? first->second : run.evaluation;
    const auto [entry, is_new] = index.try_emplace({run.labels, evaluation}, cells.size());
    if (is_new) cells.push_back({.labels = run.labels, .evaluation = evaluation});
    Cell& cell = cells[entry->second];
    if (run.state == "diverged" || (run.value && !std::isfinite(*run.value))) {
      cell.diverged.push_back(run.seed);
    } else if (run.value) {
      cell.values[run.seed] = *run.value;
    } else if (measured || run.state != "succeeded") {
      cell.missing.push_back(run.seed);
      if (run.state != "succeeded" && run.state != "failed" && run.state != "cancelled") {
        cell.awaited.push_back(run.seed);
      }
    }
  }
  return cells;
}

bool IsPartOf(const std::string& part, const std::string& grid) {
  if (part == grid) return true;
  Json merged = ParseJson(grid, "a grid point");
  const Json whole = merged;
  merged.update(ParseJson(part, "a grid point"));
  return merged == whole;
}

void FindBaselines(std::vector<Cell>& cells) {
  std::map<std::string, std::vector<size_t>> by_point;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].labels.is_baseline()) by_point[cells[i].labels.point].push_back(i);
  }
  for (Cell& cell : cells) {
    cell.point = cell.labels.grid;
    cell.baseline.reset();
    for (const size_t i : by_point[cell.labels.point]) {
      const Cell& baseline = cells[i];
      if (!IsPartOf(baseline.labels.grid, cell.labels.grid)) continue;
      cell.point = baseline.labels.grid;
      if (cell.evaluation == baseline.evaluation || cell.values.empty() ||
          baseline.values.empty()) {
        cell.baseline = i;
        break;
      }
    }
  }
}

}  // namespace

std::vector<Cell> GroupIntoCells(const std::vector<RunResult>& runs) {
  std::vector<Cell> cells = Collect(runs);
  FindBaselines(cells);
  std::map<std::string, size_t> point_index;
  for (Cell& cell : cells) {
    point_index.try_emplace(cell.point, point_index.size());
    std::vector<double> values;
    values.reserve(cell.values.size());
    for (const auto& [seed, value] : cell.values) values.push_back(value);
    cell.summary = Summarize(values);
  }
  std::ranges::stable_sort(cells, {}, [&](const Cell& cell) {
    return std::pair(point_index.at(cell.point), !cell.labels.is_baseline());
  });
  FindBaselines(cells);  // They have moved.
  return cells;
}

}  // namespace ablate
