#include "client/sweep/grid.h"

#include <algorithm>

namespace ablate::sweep {

void DropRepeats(std::vector<Axis>& grid, Notes& notes) {
  for (Axis& axis : grid) {
    Repeats repeats(notes);
    Axis distinct;
    for (const Setting& setting : axis) {
      if (repeats.IsNew(setting.key + " " + DumpJson(setting.value), setting.where))
        distinct.push_back(setting);
    }
    axis = std::move(distinct);
  }
}

int64_t CountPoints(const std::vector<Axis>& grid, int64_t most) {
  int64_t points = 1;
  for (const Axis& axis : grid) points = std::min(points * std::ssize(axis), most + 1);
  return points;
}

GridPoint PointAt(const std::vector<Axis>& grid, int64_t index) {
  GridPoint point(grid.size());
  for (size_t i = grid.size(); i-- > 0;) {
    point[i] = &grid[i][index % std::ssize(grid[i])];
    index /= std::ssize(grid[i]);
  }
  return point;
}

std::string GridLabel(const GridPoint& point) {
  Json label = Json::object();
  for (const Setting* setting : point) label[setting->key] = setting->value;
  return DumpJson(label);
}

}  // namespace ablate::sweep
