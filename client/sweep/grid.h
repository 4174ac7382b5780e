#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/sweep/notes.h"
#include "client/sweep/settings.h"

namespace ablate::sweep {

// A value on each axis. It points into the axes that it was made from.
using GridPoint = std::vector<const Setting*>;

using Axes = std::vector<const Axis*>;

Axes AxesOf(const std::vector<Axis>& grid);

// Drops the values that an axis repeats, however they are spelled, and notes them.
void DropRepeats(Axis& axis, Notes& notes);

// The number of points, or `most` + 1 if there are more than `most`. No axes make one point.
int64_t CountPoints(const Axes& grid, int64_t most);

// In the order of the axes' values, with the last axis changing fastest.
GridPoint PointAt(const Axes& grid, int64_t index);

// A JSON object with sorted keys, whose text does not depend on how numbers were spelled. A
// rung stands in it with its own keys.
std::string GridLabel(const GridPoint& point);

}  // namespace ablate::sweep
