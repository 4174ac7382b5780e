#pragma once

#include <cstdint>
#include <optional>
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

// The VARIANT of a full key.
std::string VariantOfOption(std::string_view key);

// `declared` has the names and defaults of a built-in variant's options; a Python variant takes
// any. Throws BadInput.
Setting ReadOption(std::string_view key, const Node& node, const VariantChoice& variant,
                   const Json& declared);
Setting ReadOption(std::string_view key, const Node& node, const VariantChoice& variant);

// Nothing unless the key is among the variant's sizes.
std::optional<int64_t> LargestSize(std::string_view key, const VariantChoice& variant);

// MixerConfig::options: the variant's own, under those of `changes` that are options of it.
// Defaults are left out. Throws BadInput if they are too long.
std::string OptionsAt(const VariantChoice& variant, const GridPoint& changes, const Json& declared);

}  // namespace ablate::sweep
