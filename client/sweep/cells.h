#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ablate/run_spec.h"
#include "client/sweep/grid.h"
#include "client/sweep/sweep_file.h"

namespace ablate::sweep {

// A variant with its options in a placement: one row of the comparison. It points into its sweep.
struct Cell {
  const VariantChoice* variant = nullptr;
  GridPoint options;  // Its value on each of the variant's own axes.
  std::string placement;
  std::vector<bool> standard_layers;

  bool is_baseline() const { return variant->name == kStandardVariant; }
  bool ReadsFixedText() const;
  // `shape` with the cell's layers, options and code. Python parameters are not counted yet.
  ModelConfig Model(ModelConfig shape) const;
  // CellLabels::grid at a point of the sweep's grid: the axes that make a difference to this cell.
  std::string Label(GridPoint point) const;
};

// The sweep's cells for a model of this depth: the baseline, then each variant with each choice of
// options in each placement. It stops soon after kMaxRunsInSweep of them. Throws BadInput for a
// placement that needs a deeper model.
std::vector<Cell> CellsOf(const SweepFile& sweep, int64_t layers, Notes& notes);

}  // namespace ablate::sweep
