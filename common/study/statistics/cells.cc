#include "common/study/statistics/cells.h"

#include <algorithm>
#include <tuple>

#include "common/base/json.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// A run without a value has no evaluation either, and is counted in the first cell of its labels.
std::vector<Cell> Collect(const std::vector<RunResult>& runs) {
  // The keys refer to the runs, since copies of their labels would take as much memory again.
  std::map<std::tuple<const CellLabels&>, std::string> first_evaluation;
  for (const RunResult& run : runs) {
    if (run.value) first_evaluation.try_emplace(std::tie(run.labels), run.evaluation);
  }
  std::vector<Cell> cells;
  std::map<std::tuple<const CellLabels&, const std::string&>, size_t> index;
  for (const RunResult& run : runs) {
    if (run.labels.stage != kVerdictStage) continue;
    const auto first = first_evaluation.find(std::tie(run.labels));
    const bool measured = first != first_evaluation.end();
    const std::string& evaluation = measured && !run.value ? first->second : run.evaluation;
    const auto [entry, is_new] = index.try_emplace(std::tie(run.labels, evaluation), cells.size());
    if (is_new) cells.push_back({.labels = run.labels, .evaluation = evaluation});
    Cell& cell = cells[entry->second];
    cell.doubt = run.doubt;
    if (run.is_stand_in()) continue;
    if (run.has_diverged()) {
      cell.diverged.push_back(run.seed);
    } else if (run.value) {
      cell.values[run.seed] = *run.value;
    } else if (measured || run.state != "succeeded") {
      cell.missing.push_back(run.seed);
      if (run.is_awaited()) cell.awaited.push_back(run.seed);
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

std::vector<CellLabels> LabelsOf(const std::vector<Cell>& cells) {
  std::vector<CellLabels> labels;
  labels.reserve(cells.size());
  for (const Cell& cell : cells) labels.push_back(cell.labels);
  return labels;
}

// Gives each cell the grid point of this arm beside it, unless the arm has axes of its own.
void ShowUnder(const Reference& arm, std::vector<Cell>& cells) {
  const std::vector<std::vector<size_t>> counterparts = Counterparts(LabelsOf(cells), arm);
  for (size_t i = 0; i < cells.size(); ++i) {
    if (counterparts[i].empty()) continue;
    const std::string& grid = cells[counterparts[i].front()].labels.grid;
    if (IsPartOf(grid, cells[i].labels.grid)) cells[i].point = grid;
  }
}

void PairUp(const Reference& against, std::string_view metric, std::vector<Cell>& cells) {
  const std::vector<std::vector<size_t>> counterparts = Counterparts(LabelsOf(cells), against);
  for (size_t i = 0; i < cells.size(); ++i) {
    Cell& cell = cells[i];
    cell.in_other_unit = TraitsOf(metric).per_token && !counterparts[i].empty() &&
                         cell.labels.unit != cells[counterparts[i].front()].labels.unit;
    if (cell.in_other_unit) continue;
    const auto found = std::ranges::find_if(counterparts[i], [&](size_t index) {
      const Cell& other = cells[index];
      // An evaluation holds token ids, so one task has another digest under each tokenizer.
      return cell.evaluation == other.evaluation || cell.values.empty() || other.values.empty() ||
             (IsOfTask(metric) && cell.labels.unit != other.labels.unit);
    });
    if (found != counterparts[i].end()) cell.baseline = *found;
  }
}

}  // namespace

std::vector<Cell> GroupIntoCells(const std::vector<RunResult>& runs, const Reference& against,
                                 std::string_view metric) {
  std::vector<Cell> cells = Collect(runs);
  for (Cell& cell : cells) {
    cell.is_reference = IsReference(cell.labels, against);
    cell.point = cell.labels.grid;
  }
  if (against.axis.empty() && against != Reference()) ShowUnder(against, cells);
  ShowUnder(Reference(), cells);
  std::map<std::string, size_t> point_index;
  for (Cell& cell : cells) {
    point_index.try_emplace(cell.point, point_index.size());
    std::vector<double> values;
    values.reserve(cell.values.size());
    for (const auto& [seed, value] : cell.values) values.push_back(value);
    cell.summary = Summarize(values);
  }
  std::ranges::stable_sort(cells, {}, [&](const Cell& cell) {
    return std::tuple(point_index.at(cell.point), !cell.is_reference, !cell.labels.is_baseline());
  });
  PairUp(against, metric, cells);
  return cells;
}

}  // namespace ablate
