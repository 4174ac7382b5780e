#pragma once

#include <cstddef>
#include <vector>

#include "ablate/run_spec.h"
#include "common/study/budget.h"
#include "common/study/labels.h"

// A submission cannot list every placement that a search may come to want. It lists the arm's runs
// with no standard layer, as patterns, and the others are made from those.
namespace ablate {

using LayerSet = std::vector<bool>;  // Whether each layer keeps standard attention.

inline bool IsSearched(const CellLabels& labels) { return labels.placement == kSearchPlacement; }

LayerSet StandardLayersOf(const CellLabels& labels);
// With the variant in all the other layers.
CellLabels WithStandardLayers(CellLabels labels, const LayerSet& standard);
CellLabels PatternOf(const CellLabels& labels);

// Of the numbers, one for each layer or none, of the layers that have the variant.
template <typename Number>
Number SumOverVariant(const std::vector<Number>& numbers, const LayerSet& standard) {
  Number sum = 0;
  for (size_t layer = 0; layer < numbers.size(); ++layer)
    sum += standard[layer] ? 0 : numbers[layer];
  return sum;
}

// Turns a pattern into the run that planning would give for that placement. It cannot fail once
// CheckBudget has passed: a size that would leave its key's range stays at the end of it.
void KeepStandard(const LayerSet& standard, const Budget& budget, RunSpec& spec,
                  Execution& execution);

// Throws BadInput unless the budget's numbers are in range, and fit a model of this depth.
void CheckBudget(const Budget& budget, size_t layers);

}  // namespace ablate
