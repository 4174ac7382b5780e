#include "client/sweep/placement.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <set>

#include "ablate/run_spec.h"
#include "common/base/text/spelling.h"
#include "common/base/yaml/values.h"

namespace ablate::sweep {
namespace {

constexpr std::string_view kListExample = "{standard: [1, 4]}";

struct NamedPlacement {
  std::vector<std::string_view> names;  // The main one, then aliases.
  bool (*keeps_standard)(int64_t i, int64_t n);
};

// top, middle and bottom say where the variant goes; the others, where standard attention stays.
const std::vector<NamedPlacement>& NamedPlacements() {
  static const std::vector<NamedPlacement> placements = {
      {{kUniformPlacement}, [](int64_t, int64_t) { return false; }},
      {{"even", "hybrid", "50%"}, [](int64_t i, int64_t) { return i % 2 == 0; }},
      {{"odd"}, [](int64_t i, int64_t) { return i % 2 == 1; }},
      {{"top"}, [](int64_t i, int64_t n) { return i <= n / 2; }},
      {{"middle"}, [](int64_t i, int64_t n) { return i <= n / 4 || i > n - n / 4; }},
      {{"bottom"}, [](int64_t i, int64_t n) { return i > n - n / 2; }},
      {{"quarter", "25%"}, [](int64_t i, int64_t) { return i % 4 == 0; }},
      {{"first"}, [](int64_t i, int64_t) { return i == 1; }},
      {{"last"}, [](int64_t i, int64_t n) { return i == n; }},
      {{"bilateral"}, [](int64_t i, int64_t n) { return i == 1 || i == n; }},
  };
  return placements;
}

Placement ReadNamed(const Node& node) {
  const std::string folded = Fold(node.text);
  std::vector<std::string> names;
  for (const NamedPlacement& placement : NamedPlacements()) {
    if (std::ranges::count(placement.names, folded) > 0) {
      return {.name = std::string(placement.names.front()),
              .where = node.where,
              .keeps_standard = placement.keeps_standard};
    }
    names.insert(names.end(), placement.names.begin(), placement.names.end());
  }
  node.where.Fail(std::format("{}, a ratio such as 3:1, or layers as in {}",
                              UnknownName("placement", node.text, Nearest(node.text, names), names),
                              kListExample));
}

// So many layers of the variant, and then so many standard ones.
Placement ReadRatio(const Node& node) {
  const auto count = [&](const std::string& text) {
    return ReadSize({node.kind, node.where, text}, "each side of a placement such as 3:1", 1,
                    kMaxLayers);
  };
  const size_t colon = node.text.find(':');
  const int64_t own = count(node.text.substr(0, colon));
  const int64_t period = own + count(node.text.substr(colon + 1));
  return {.name = std::format("{}:{}", own, period - own),
          .where = node.where,
          .period = period,
          .keeps_standard = [=](int64_t i, int64_t) { return (i - 1) % period >= own; }};
}

Placement ReadListed(const Node& node) {
  for (const Entry& entry : node.entries) {
    if (entry.key != kStandardVariant) {
      entry.where.Fail(std::format("unknown key {} in a placement; list the standard layers as {}",
                                   Quote(entry.key), kListExample));
    }
  }
  const Node& list = node.entries.front().value;
  std::set<int64_t> layers;
  if (!list.is_list() || !list.items.empty()) {
    for (const Node& item : ReadList(list, "a placement's standard layers")) {
      const int64_t layer = ReadSize(item, "a standard layer", -kMaxLayers, kMaxLayers);
      if (layer == 0) item.where.Fail("layers count from 1 to the depth, or from -1 for the last");
      layers.insert(layer);
    }
  }
  // As they stand in the model: those from the start, and then those from the end.
  std::vector<int64_t> listed(layers.begin(), layers.end());
  std::ranges::stable_partition(listed, [](int64_t layer) { return layer > 0; });
  std::vector<std::string> numbers;
  numbers.reserve(listed.size());
  int64_t farthest = 1;
  for (const int64_t layer : listed) {
    numbers.push_back(std::to_string(layer));
    if (std::abs(layer) > std::abs(farthest)) farthest = layer;
  }
  return {.name = std::format("standard[{}]", Join(numbers, ",")),
          .where = node.where,
          .farthest_layer = farthest,
          .keeps_standard = [layers](int64_t i, int64_t n) {
            return layers.contains(i) || layers.contains(i - n - 1);
          }};
}

}  // namespace

std::vector<std::string> PlacementNames() {
  std::vector<std::string> names;
  for (const NamedPlacement& placement : NamedPlacements()) names.emplace_back(placement.names[0]);
  return names;
}

Placement ReadPlacement(const Node& node) {
  if (node.is_scalar())
    return node.text.find(':') == node.text.npos ? ReadNamed(node) : ReadRatio(node);
  if (!node.entries.empty()) return ReadListed(node);
  FailExpected(node, "a placement", std::format("a name or layers as in {}", kListExample));
}

std::vector<bool> StandardLayers(const Placement& placement, int64_t layers) {
  if (layers < std::abs(placement.farthest_layer)) {
    placement.where.Fail(std::format("this placement names layer {}, but model.layers is {}",
                                     placement.farthest_layer, layers));
  }
  std::vector<bool> standard;
  for (int64_t layer = 1; layer <= layers; ++layer) {
    standard.push_back(placement.keeps_standard(layer, layers));
  }
  return standard;
}

}  // namespace ablate::sweep
