#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "client/sweep/placement.h"
#include "client/sweep/settings.h"
#include "client/sweep/variant_choice.h"
#include "common/base/yaml/node.h"

// A placement search, as in `search: {variant: mlp, margin: 0.02}`.
namespace ablate::sweep {

inline constexpr std::string_view kSearchPrefix = "search.";
inline constexpr std::string_view kSearchVariantKey = "search.variant";

struct SearchSection {
  Location where;
  size_t variant = 0;  // Its index among the sweep's.
  double margin = 0;
  Placement placement;          // Of its patterns, which keep no standard layer.
  std::vector<uint64_t> seeds;  // None is one of the sweep's own, or of its tuning.
};

// From the entries of the section, if there are any. It adds its variant to `variants`. Throws
// BadInput.
std::optional<SearchSection> ReadSearchSection(const std::vector<Entry>& entries,
                                               const Settings& settings, const PathFinder& paths,
                                               const std::vector<uint64_t>& verdict_seeds,
                                               std::vector<VariantChoice>& variants);

}  // namespace ablate::sweep
