#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/grid.h"
#include "client/sweep/variant_choice.h"
#include "common/base/json.h"
#include "common/base/yaml/node.h"

// The options of a variant, whose full keys are options.VARIANT.NAME. A variant's name may have
// dots, and an option's has none.
namespace ablate::sweep {

inline constexpr std::string_view kOptionsPrefix = "options.";

// The VARIANT of a full key, with or without "grid." before it.
std::string VariantOfOption(std::string_view key);

// Gives the variant an option, or with "grid." before the key an axis. `declared` has the names
// and defaults of a built-in variant's options; a Python variant takes any. Throws BadInput.
void AddOption(const Entry& entry, const Json& declared, VariantChoice& variant);

// MixerConfig::options at one point of the variant's axes. Defaults are left out.
std::string OptionsAt(const VariantChoice& variant, const GridPoint& point, const Json& declared);

}  // namespace ablate::sweep
