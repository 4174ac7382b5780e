#pragma once

#include <string>
#include <string_view>

#include "ablate/run_spec.h"

namespace ablate {

inline constexpr std::string_view kBaselineArm = "baseline";
inline constexpr std::string_view kVerdictStage = "verdict";
inline constexpr std::string_view kTuneStage = "tune";
inline constexpr std::string_view kSearchStage = "search";
inline constexpr std::string_view kSearchPlacement = "search";

// What a sweep's plan says of a run, besides its seed. Runs with equal labels are one cell. Labels
// are sent and stored as JSON, so a new one takes a member here and a line in submission.cc.
struct CellLabels {
  std::string variant;
  std::string placement;
  std::string grid = "{}";          // A JSON object: its value on each axis that bears on it.
  std::string layer_mixers = "[]";  // A JSON list, with Python variants under the sweep's names.
  std::string arm;
  std::string point;  // Equal for the arms that are to be paired, and without further meaning.
  std::string stage{kVerdictStage};
  bool has_skip = false;     // It has results under skip.
  std::string tuned = "{}";  // A JSON object: its value of the tuned key, which is not in `grid`.
  std::string unit;          // Equal only where the tokenizer and the validation text are.
  std::string probe;         // What it trains on, if that is not text.
  std::string rung = "{}";   // A JSON object: the part of `grid` that a ladder's rung sets.

  bool is_baseline() const { return arm == kBaselineArm; }
  bool is_tuned() const { return tuned != "{}"; }
  auto operator<=>(const CellLabels&) const = default;
};

// What the cells are judged against: one arm at their own point or, if `axis` is set, their own arm
// at the point that has `value` on that axis.
struct Reference {
  std::string arm{kBaselineArm};
  std::string axis;
  std::string value;  // As JSON.

  bool operator==(const Reference&) const = default;
};

// What a cell has in common with its trials, at whatever value.
inline CellLabels Untuned(CellLabels labels) {
  labels.stage = kVerdictStage;
  labels.tuned = "{}";
  return labels;
}

// Those of a variant in a placement, whose point is all of its spec but the mixers and the seed.
CellLabels UsualLabels(std::string variant, std::string placement, std::string grid, RunSpec spec);

// What a cell is judged by unless the user names a metric: its probe's accuracy, or val_loss.
std::string UsualMetric(const CellLabels& cell);

// A JSON object, without those that `known` has too.
std::string Serialize(const CellLabels& labels, const CellLabels* known = nullptr);
// Takes those that the text lacks from `known`. Throws BadInput.
CellLabels ParseLabels(std::string_view text, CellLabels known = {});

}  // namespace ablate
