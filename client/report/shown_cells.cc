#include "client/report/shown_cells.h"

#include <vector>

namespace ablate {

std::set<CellLabels> ShownCells(const Comparison& comparison) {
  const std::vector<Finding>& findings = comparison.findings;
  size_t count = 0;
  size_t of_whole_points = 0;
  for (size_t runs = 0; count < findings.size(); ++count) {
    const Cell& cell = findings[count].cell;
    if (count > 0 && cell.point != findings[count - 1].cell.point) of_whole_points = count;
    runs += cell.values.size() + cell.diverged.size() + cell.missing.size();
    // A reference and one cell beside it are shown, however many seeds they have.
    if (count >= 2 && (count == kMostCellsShown || runs > kMostRunsShown)) break;
  }
  if (count < findings.size() && of_whole_points > 0) count = of_whole_points;
  std::set<CellLabels> shown;
  for (size_t i = 0; i < count; ++i) {
    shown.insert(findings[i].cell.labels);
    shown.insert(findings[findings[i].cell.baseline.value_or(i)].cell.labels);
  }
  return shown;
}

}  // namespace ablate
