#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/sweep/paths.h"
#include "client/sweep/placement.h"
#include "client/sweep/settings.h"
#include "client/sweep/variant_choice.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// One of a sweep's `arms`: a design, as changes to the sweep's model and recipe.
struct Arm {
  std::string name;
  Location where;
  // Indices of the sweep's variants, repeated over the depth. With none, all layers are standard.
  std::vector<size_t> pattern;
  Location pattern_where;
  std::optional<Placement> placement;  // With a `variant`, the layers that stay standard.
  std::vector<Setting> settings;       // Keys of model and train.
  std::vector<Setting> options;
};

// From the entries in an arm's scope, in the order of their first keys. Adds the variants that
// only arms name to `variants`. Throws BadInput.
std::vector<Arm> ReadArms(const std::vector<Entry>& entries, const PathFinder& paths,
                          std::vector<VariantChoice>& variants);

// The variants as typed, if the entry is an arm's `variant` or `pattern`.
std::vector<Node> VariantsOfArm(const Entry& entry);

}  // namespace ablate::sweep
