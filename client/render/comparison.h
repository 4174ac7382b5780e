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

// What the runs of a cell are made of, and what each of them spends.
struct CellFacts {
  std::string setting;  // Its spec, without the seed and the mixers.
  std::string options;  // Of its variants, as a JSON object.
  int64_t parameters = 0;
  int64_t steps = 0;
  std::optional<int64_t> tokens;
  std::optional<double> flops;
  std::optional<double> lr;
  std::optional<double> shared_initial_values;  // If it is a Python variant that reports it.
};

// One metric of a sweep.
struct Comparison {
  std::string sweep;
  std::string metric;
  double margin = 0;
  std::vector<std::string> missing_speeds;  // Notes on why runs lack the metric.
  std::vector<Finding> findings;
  std::optional<SeedRule> seed_rule;  // The sweep's, which may be about another metric or margin.
  std::map<CellLabels, CellFacts> facts;  // A cell that is still tuning has those of a trial.
  // For a speed or a peak from several kinds of hardware: each cell's `evaluation` names its own.
  bool by_hardware = false;
  Reference against;
  bool is_own_reference = true;    // Whether that is the one of the sweep's file.
  std::string tuned_key;           // Empty without tuning.
  bool has_several_units = false;  // Of loss, which is therefore not shown.
  // Of an excerpt: the tests that Holm's adjustment covers besides those of these findings.
  int64_t tests_left_out = 0;
  int64_t trend_tests_left_out = 0;
  bool advises = true;  // Whether its tables say what to do next, which one for a paper does not.
  struct SearchGoal {
    std::string metric;
    double margin = 0;
  };
  std::optional<SearchGoal> search_goal;

  // Null for a cell that is still tuning or searching.
  const CellFacts* FactsOf(const Finding& finding) const;
};

// A row for each cell: for scripts, and for people.
Table ListTable(const Comparison& comparison);
Sheet ListSheet(const Comparison& comparison);

// The same within kTerminalColumns, unless its names are too long for that.
Sheet NarrowListSheet(const Comparison& comparison);

}  // namespace ablate
