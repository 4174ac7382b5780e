#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/study/labels.h"
#include "common/study/statistics/summary.h"

namespace ablate {

// What a procedure holds against a cell.
enum class Doubt { kNone, kTuning, kTuningStopped, kAtEdge, kSearching, kSearchStopped };

// While a cell is tuning or searching, or that has stopped, it has no runs.
inline bool IsUndecided(Doubt doubt) { return doubt != Doubt::kNone && doubt != Doubt::kAtEdge; }

struct RunResult {
  CellLabels labels;
  uint64_t seed = 0;
  std::string state;
  std::optional<double> value;  // Of one metric.
  std::string evaluation;       // The digest of what `value` was measured on; empty for training's.
  std::string id;
  Doubt doubt = Doubt::kNone;

  // It is no run, but keeps the place of a cell that has none.
  bool is_stand_in() const { return IsUndecided(doubt); }
  bool is_unlisted() const { return id.empty() && !is_stand_in(); }  // See Course::runs.
  bool counts_for_verdicts() const { return labels.stage == kVerdictStage && !is_stand_in(); }
  // If it has no value, whether it may yet get one without a user's help.
  bool is_awaited() const {
    return state != "succeeded" && state != "failed" && state != "cancelled";
  }
  bool has_diverged() const { return state == "diverged" || (value && !std::isfinite(*value)); }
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
  Doubt doubt = Doubt::kNone;
  bool is_reference = false;
  // The index of the reference that it is paired with. A reference has its own.
  std::optional<size_t> baseline;
  bool in_other_unit = false;  // Than its reference, with which it is then not paired.
  // The grid point that it is shown under: its baseline's, which lacks axes that only the variant
  // has, such as data.fixed_text and its options.
  std::string point;
  // What tables for people call its arm and its variant, where the user has chosen names.
  std::string arm_name;
  std::string variant_name;
};

// Of the runs for verdicts, whose values are those of `metric`. Runs that differ in their labels or
// evaluation are never one cell. Cells keep the order of their first runs, except that those of one
// point come together, with the reference and then the baseline first.
std::vector<Cell> GroupIntoCells(const std::vector<RunResult>& runs, const Reference& against = {},
                                 std::string_view metric = "val_loss");

}  // namespace ablate
