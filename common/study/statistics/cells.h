#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/study/labels.h"
#include "common/study/statistics/summary.h"

namespace ablate {

struct RunResult {
  CellLabels labels;
  uint64_t seed = 0;
  std::string state;
  std::optional<double> value;  // Of one metric.
  std::string evaluation;       // The digest of what `value` was measured on; empty for training's.
  std::string id;
};

// Each seed is in `values`, `diverged` or `missing`, unless the metric is not one of this cell, as
// one under skip is not of a model that is no hybrid.
struct Cell {
  CellLabels labels;
  std::string evaluation;
  std::map<uint64_t, double> values;  // By seed, and all finite.
  std::vector<uint64_t> diverged;     // With the runs that ended with a value that is not finite.
  std::vector<uint64_t> missing;      // Unfinished, failed or cancelled.
  std::vector<uint64_t> awaited;      // Those of `missing` that are unfinished.
  Summary summary;                    // Of `values`.
  // The index of the baseline with its point and evaluation. A baseline has its own.
  std::optional<size_t> baseline;
  // The grid point that it is shown under: its baseline's, which lacks axes that only the variant
  // has, such as data.fixed_text and its options.
  std::string point;
};

// Runs that differ in their labels or evaluation are never one cell. Cells keep the order of their
// first runs, except that those of one point come together, with the baseline first.
std::vector<Cell> GroupIntoCells(const std::vector<RunResult>& runs);

}  // namespace ablate
