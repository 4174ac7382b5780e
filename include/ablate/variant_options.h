#pragma once

#include <string_view>

#include "ablate/run_spec.h"
#include "common/base/json.h"

// A built-in variant declares its options, with their defaults, in its description:
// "options": {"window": 64}. A run's spec leaves defaults out, so changing one needs a new version.
namespace ablate {

// An object, which is empty for a variant that takes none.
const Json& DeclaredOptions(std::string_view variant);

// Those, with a layer's values in place of the defaults, and with formulas worked out. `model` is
// that layer's MixerSite::model.
Json OptionsOf(std::string_view variant, const ModelConfig& model);

}  // namespace ablate
