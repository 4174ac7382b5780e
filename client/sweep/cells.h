#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/mixers.h"
#include "ablate/run_spec.h"
#include "client/sweep/grid.h"
#include "client/sweep/sweep_file.h"

// From a sweep's arms to their models. All of this points into the sweep.
namespace ablate::sweep {

// An arm with a value on each axis of its variants' options: one row of the comparison.
struct Cell {
  const Arm* named = nullptr;                 // None for the baseline and for VARIANT/PLACEMENT.
  std::vector<const VariantChoice*> pattern;  // Repeated over the depth.
  const Placement* placement = nullptr;       // The layers that are standard all the same.
  GridPoint options;

  bool is_baseline() const { return named == nullptr && pattern.front()->name == kStandardVariant; }
};

Cell BaselineCell();

// The cells for a model of this depth: the baseline, each variant with each choice of options in
// each placement, the named arms, and a search's patterns. It stops soon after kMaxRunsInSweep of
// them. Throws BadInput for a placement that needs a deeper model.
std::vector<Cell> CellsOf(const SweepFile& sweep, int64_t layers, Notes& notes);

// The sweep's settings at a point of its grid, with the first listed value of a tuned key.
Settings SettingsAt(const SweepFile& sweep, const GridPoint& point);

// The layers of a model that have one variant.
struct Part {
  const VariantChoice* variant = nullptr;
  MixerConfig mixer;  // Without what only running a Python variant tells.

  bool is_standard() const { return variant->name == kStandardVariant; }
};

// A cell at a grid point, as far as it is known without the data.
struct Draft {
  Settings settings;  // With the preset's, the arm's and the tuned value.
  ModelConfig shape;  // All its layers are standard.
  std::vector<Part> parts;
  std::string variant;  // These three as in CellLabels.
  std::string placement;
  std::string grid;

  bool ReadsFixedText() const;
};

// `given` is SettingsAt(sweep, point), and `tuned` may be null. Throws BadInput for values that do
// not fit together.
Draft DraftOf(const SweepFile& sweep, const GridPoint& point, const Settings& given,
              const Cell& cell, const Setting* tuned, Notes& notes);

// The values of the tuned key that the cell may be run at, or one null if it is not tuned.
std::vector<const Setting*> TunedValuesOf(const SweepFile& sweep, const Cell& cell);
// Whether it is null or one that the user has listed.
bool IsAskedFor(const SweepFile& sweep, const Setting* tuned);

}  // namespace ablate::sweep
