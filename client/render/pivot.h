#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/render/comparison.h"

namespace ablate {

struct PivotColumn {
  std::string name;     // For scripts.
  std::string heading;  // For people.
};

struct PivotEntry {
  Finding finding;
  SheetEntry shown;
};

struct PivotRow {
  std::string point;
  std::string block;  // Such as "skip even". Empty in a grid.
  std::string label;
  std::vector<std::optional<PivotEntry>> entries;  // One for each column.
};

// A layout with several cells or metrics to a row. The rows of a point and block are together.
struct Pivot {
  std::string title;
  std::string method;  // For scripts.
  std::vector<PivotColumn> columns;
  std::vector<PivotRow> rows;
  std::vector<std::string> notes;
  bool has_named_arms = false;
};

// Variants by placements.
Pivot GridPivot(const Comparison& comparison);

// The paper's main table: uniform variants, hybrids, named arms and, `with_skip`, skipped ones by
// those of `metrics` that are a task's main ones, below chance, the majority class and the
// baseline.
Pivot PaperPivot(const std::vector<std::string>& metrics,
                 const std::function<Comparison(const std::string& metric)>& compare,
                 bool with_skip);

// Throws BadInput, which lists the columns.
void NameColumn(Pivot& pivot, const std::string& name, const std::string& heading);

// For each column NAME, the mean in NAME, then NAME_n, _diverged, _missing and _verdict.
// Then the row's arm and its tuned value, if it has only one. The method comes last.
Table PivotTable(const Pivot& pivot);
Sheet PivotSheet(const Pivot& pivot, bool with_intervals);

}  // namespace ablate
