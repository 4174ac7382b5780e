#include "client/sweep/grid.h"

#include <algorithm>
#include <format>
#include <set>

#include "common/base/json.h"

namespace ablate::sweep {
namespace {

Json ToJson(const Setting& setting) {
  const auto convert = []<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, UserPaths>) {
      Json paths = Json::array();
      for (const UserPath& path : value) paths.push_back(path.text);
      return paths.size() == 1 ? paths.front() : paths;
    } else if constexpr (std::is_same_v<T, JsonText>) {
      return ParseJson(value.text, "an option");
    } else {
      return Json(value);
    }
  };
  Json json = std::visit(convert, setting.value);
  if (setting.key == "data.tokenizer" && json.is_number()) return {{"train_bpe", json}};
  return json;
}

}  // namespace

void DropRepeats(std::vector<Axis>& grid, Notes& notes) {
  for (Axis& axis : grid) {
    std::set<std::string> seen;
    Axis distinct;
    for (Setting& setting : axis) {
      const std::string value = DumpJson(ToJson(setting));
      if (seen.insert(value).second) {
        distinct.push_back(std::move(setting));
      } else {
        notes.Add(std::format("{}: {} {} is listed twice, and counts once", setting.where.Text(),
                              setting.key, value));
      }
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
  for (const Setting* setting : point) label[setting->key] = ToJson(*setting);
  return DumpJson(label);
}

}  // namespace ablate::sweep
