#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/study/statistics/summary.h"

namespace ablate {

// CellLabels::setting in SQL, for a row with a run's `spec`.
inline constexpr std::string_view kSettingSql =
    "json_remove(spec, '$.seed', '$.model.layer_mixers', '$.model.variant_options', "
    "'$.model.python', '$.variant_versions', '$.fixed_tokens')";

// What the runs of a cell have in common: all but the seed.
struct CellLabels {
  std::string variant;
  std::string placement;
  std::string grid;          // A JSON object.
  std::string layer_mixers;  // A JSON list.
  std::string setting;       // The data, the recipe and the model but for its mixers.

  bool is_baseline() const;
  bool is_hybrid() const;
  auto operator<=>(const CellLabels&) const = default;
};

struct RunResult {
  CellLabels labels;
  uint64_t seed = 0;
  std::string state;
  std::optional<double> value;  // Of one metric.
  std::string evaluation;       // The digest of what `value` was measured on; empty for training's.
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
  // The index of the baseline with its setting and evaluation. A baseline has its own.
  std::optional<size_t> baseline;
  // The grid point that it is shown under: its baseline's, which lacks axes that only the variant
  // has, such as data.fixed_text and its options.
  std::string point;
};

// Runs that differ in their setting or evaluation are never one cell. Cells keep the order of their
// first runs, except that those of one point come together, with the baseline first.
std::vector<Cell> GroupIntoCells(const std::vector<RunResult>& runs);

}  // namespace ablate
