#pragma once

#include <cstddef>
#include <set>

#include "client/render/comparison.h"

namespace ablate {

// More would serve no reader, and would take gigabytes to write and to open.
inline constexpr size_t kMostCellsShown = 1000;
inline constexpr size_t kMostRunsShown = 10'000;

// The cells of as many grid points from the first as stay within those limits, or the start of the
// first point if that is too large itself. Their references come on top.
std::set<CellLabels> ShownCells(const Comparison& comparison);

}  // namespace ablate
