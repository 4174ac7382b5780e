#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/render/sheet.h"
#include "common/base/table.h"
#include "common/study/statistics/verdicts.h"
#include "common/study/submission.h"

namespace ablate {

// One metric of a sweep.
struct Comparison {
  std::string sweep;
  std::string metric;
  double margin = 0;
  std::vector<std::string> missing_speeds;  // Notes on why runs lack the metric.
  std::vector<Finding> findings;
  std::optional<SeedRule> seed_rule;  // The sweep's, which may be about another metric or margin.
  std::map<CellLabels, int64_t> parameters;
  std::map<CellLabels, std::string> settings;          // Its spec, without the seed and the mixers.
  std::map<CellLabels, double> shared_initial_values;  // Of the Python variants that report it.
  // For a speed or a peak from several kinds of hardware: each cell's `evaluation` names its own.
  bool by_hardware = false;
  Reference against;

  // Of the finding's cell, and of its baseline.
  std::optional<int64_t> ParametersOf(const Finding& finding) const;
  std::optional<int64_t> BaselineParametersOf(const Finding& finding) const;
};

// A row for each cell: for scripts, and for people.
Table ListTable(const Comparison& comparison);
Sheet ListSheet(const Comparison& comparison);

// The same within kTerminalColumns, unless its names are too long for that.
Sheet NarrowListSheet(const Comparison& comparison);

}  // namespace ablate
