#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/yaml/node.h"

namespace ablate::sweep {

inline constexpr std::string_view kUniformPlacement = "uniform";

// Which layers keep standard attention, at any depth. Layers count from 1.
struct Placement {
  std::string name;  // The main name, whichever alias was typed; or such as "standard[1,4]".
  Location where;
  int64_t farthest_layer = 1;  // Of a list, whose negative layers count from the last.
  int64_t period = 1;          // The layers after which a ratio repeats.
  std::function<bool(int64_t layer, int64_t layers)> keeps_standard;
};

std::vector<std::string> PlacementNames();

// From a name or an alias in any spelling, a ratio such as 3:1, or {standard: [1, -1]}. Throws
// BadInput.
Placement ReadPlacement(const Node& node);

// Whether each layer keeps standard attention. Throws BadInput if the placement lists a layer that
// the model lacks.
std::vector<bool> StandardLayers(const Placement& placement, int64_t layers);

}  // namespace ablate::sweep
