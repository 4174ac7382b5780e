#include "common/study/statistics/reference.h"

#include <algorithm>
#include <cstdint>
#include <format>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"
#include "common/base/yaml/yaml.h"

namespace ablate {
namespace {

Json AxesOf(const CellLabels& cell) { return ParseJson(cell.grid, "a grid point"); }

std::string PlainText(const Json& value) {
  return value.is_string() ? value.get<std::string>() : DumpJson(value);
}

// Whether a sweep file could have `text` for this value, as 1e-3 for 0.001 or 2M for 2000000.
bool IsWrittenAs(const Json& value, std::string_view text) {
  if (PlainText(value) == text) return true;
  try {
    const Node node = ParseYamlValue(text, {.origin = std::make_shared<const std::string>()});
    if (value.is_boolean()) return value == ReadFlag(node, "");
    if (value.is_number_float()) return value == ReadReal(node, "");
    if (value.is_number_integer() && value >= 0) {
      return value == ReadCount(node, "", 0, std::numeric_limits<int64_t>::max());
    }
    return value == ReadAnyValue(node, "");
  } catch (const BadInput&) {
    return false;
  }
}

void AddOnce(std::vector<std::string>& names, std::string name) {
  if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
}

Reference GridValueNamed(const std::string& axis, std::string_view text,
                         const std::vector<CellLabels>& cells) {
  std::set<std::string> grids;
  std::vector<std::string> axes;
  std::vector<std::string> values;
  for (const CellLabels& cell : cells) {
    if (!grids.insert(cell.grid).second) continue;
    const Json grid = AxesOf(cell);
    for (const auto& [name, value] : grid.items()) {
      AddOnce(axes, name);
      if (name != axis) continue;
      if (IsWrittenAs(value, text)) return {.axis = axis, .value = DumpJson(value)};
      AddOnce(values, PlainText(value));
    }
  }
  if (axes.empty()) {
    throw BadInput(
        std::format("the sweep has no grid, so {} is no axis; name an arm", Quote(axis)));
  }
  if (values.empty()) throw BadInput(UnknownName("axis", axis, Nearest(axis, axes), axes));
  throw BadInput(UnknownName("value of " + axis, text, std::nullopt, values));
}

// What a cell must share with its reference.
std::string PairingKey(const CellLabels& cell, const Reference& against) {
  if (against.axis.empty()) return cell.point;
  Json others = AxesOf(cell);
  others.erase(against.axis);
  // One of a rung's keys names the whole rung.
  if (const Json rung = ParseJson(cell.rung, "a rung"); rung.contains(against.axis)) {
    for (const auto& [key, value] : rung.items()) others.erase(key);
  }
  return DumpJson(others) + cell.arm;
}

// Whether they have the same values on the axes that both have.
bool Agree(const CellLabels& cell, const CellLabels& other) {
  if (cell.grid == other.grid) return true;
  const Json own = AxesOf(cell);
  const Json others = AxesOf(other);
  for (const auto& [axis, value] : others.items()) {
    if (own.contains(axis) && own[axis] != value) return false;
  }
  return true;
}

}  // namespace

std::string ParseArm(std::string_view text, const std::vector<CellLabels>& cells) {
  std::vector<std::string> arms;
  std::vector<std::string> of_variant;
  for (const CellLabels& cell : cells) {
    if (cell.arm == text) return cell.arm;
    AddOnce(arms, cell.arm);
    if (cell.variant == text && (cell.is_baseline() || cell.arm.starts_with(cell.variant + "/"))) {
      AddOnce(of_variant, cell.arm);
    }
  }
  if (of_variant.size() == 1) return of_variant.front();
  if (!of_variant.empty()) {
    throw BadInput(
        std::format("{} has several placements; name one of {}", Quote(text), Join(of_variant)));
  }
  throw BadInput(UnknownName("arm", text, Nearest(text, arms), arms));
}

Reference ParseGridValue(std::string_view text, const std::vector<CellLabels>& cells) {
  const size_t equals = text.find('=');
  return GridValueNamed(std::string(Trim(text.substr(0, equals))), Trim(text.substr(equals + 1)),
                        cells);
}

Reference ParseReference(std::string_view text, const std::vector<CellLabels>& cells) {
  const bool is_arm = text.find('=') == std::string_view::npos ||
                      std::ranges::count(cells, text, &CellLabels::arm) > 0;
  Reference against =
      is_arm ? Reference{.arm = ParseArm(text, cells)} : ParseGridValue(text, cells);
  CheckReference(against, cells);
  return against;
}

void CheckReference(const Reference& against, const std::vector<CellLabels>& cells) {
  std::set<CellLabels> distinct;
  for (const CellLabels& cell : cells) distinct.insert(Untuned(cell));
  const std::vector<CellLabels> rows(distinct.begin(), distinct.end());
  bool is_there = false;
  for (const std::vector<size_t>& found : Counterparts(rows, against)) {
    is_there |= !found.empty();
    if (found.size() < 2) continue;
    throw BadInput(std::format(
        "{} has several cells that one row could be judged against, such as {} and {}; name "
        "another arm, or one of those values as KEY=VALUE",
        Quote(NameOf(against)), Escape(rows[found[0]].grid), Escape(rows[found[1]].grid)));
  }
  if (!is_there) throw BadInput(std::format("the sweep has no {}", Quote(NameOf(against))));
}

std::string NameOf(const Reference& against) {
  if (against.axis.empty()) return against.arm;
  return against.axis + "=" + PlainText(ParseJson(against.value, "a grid's value"));
}

bool IsReference(const CellLabels& cell, const Reference& against) {
  if (against.axis.empty()) return cell.arm == against.arm;
  const Json grid = AxesOf(cell);
  return grid.contains(against.axis) &&
         grid[against.axis] == ParseJson(against.value, "a grid's value");
}

std::vector<std::vector<size_t>> Counterparts(const std::vector<CellLabels>& cells,
                                              const Reference& against) {
  std::vector<std::vector<size_t>> counterparts(cells.size());
  std::map<std::string, std::vector<size_t>> references;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!IsReference(cells[i], against)) continue;
    references[PairingKey(cells[i], against)].push_back(i);
    counterparts[i] = {i};
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    if (!counterparts[i].empty()) continue;
    for (const size_t other : references[PairingKey(cells[i], against)]) {
      if (!against.axis.empty() || Agree(cells[i], cells[other])) counterparts[i].push_back(other);
    }
    if (against.axis.empty() || !counterparts[i].empty()) continue;
    // The reference may lack an axis that does not bear on it, as cosine lacks train.decay.
    Json axes = AxesOf(cells[i]);
    if (!axes.contains(against.axis)) continue;
    axes.erase(against.axis);
    const CellLabels rest{.grid = DumpJson(axes)};
    for (const auto& [key, others] : references) {
      for (const size_t other : others) {
        if (cells[other].arm == cells[i].arm && Agree(rest, cells[other]))
          counterparts[i].push_back(other);
      }
    }
  }
  return counterparts;
}

}  // namespace ablate
