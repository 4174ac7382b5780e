#include "client/sweep/grid.h"

#include <algorithm>
#include <utility>

namespace ablate::sweep {

Axes AxesOf(const std::vector<Axis>& grid) {
  Axes axes;
  axes.reserve(grid.size());
  for (const Axis& axis : grid) axes.push_back(&axis);
  return axes;
}

void DropRepeats(Axis& axis, Notes& notes) {
  Repeats repeats(notes);
  for (Setting& setting : std::exchange(axis, {})) {
    if (repeats.IsNew(setting.key + " " + DumpJson(setting.value), setting.where)) {
      axis.push_back(std::move(setting));
    }
  }
}

int64_t CountPoints(const Axes& grid, int64_t most) {
  int64_t points = 1;
  for (const Axis* axis : grid) points = std::min(points * std::ssize(*axis), most + 1);
  return points;
}

GridPoint PointAt(const Axes& grid, int64_t index) {
  GridPoint point(grid.size());
  for (size_t i = grid.size(); i-- > 0;) {
    point[i] = &(*grid[i])[index % std::ssize(*grid[i])];
    index /= std::ssize(*grid[i]);
  }
  return point;
}

std::string GridLabel(const GridPoint& point) {
  Json label = Json::object();
  for (const Setting* setting : point) {
    if (setting->parts.empty()) {
      label[setting->key] = setting->value;
    } else {
      label.update(setting->value);
    }
  }
  return DumpJson(label);
}

}  // namespace ablate::sweep
