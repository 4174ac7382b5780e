#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/settings.h"
#include "common/study/submission.h"

// Adaptive seeds, as in `seeds: {min: 3, max: 12, margin: 0.02}`.
namespace ablate::sweep {

inline constexpr std::string_view kSeedsPrefix = "seeds.";

struct SeedSection {
  SeedRule rule;
  Location where;
};

// From the settings of seeds.min and the like, if there are any. A `plain` count of seeds beside
// them, as an override leaves it, is the default of `min`. Throws BadInput.
std::optional<SeedSection> ReadSeedSection(const Settings& settings, const Node* plain);

// Throws BadInput unless `setting`, the metric that a procedure goes by, is one of training's or of
// `task_metrics`.
void CheckMetric(const Setting& setting, const std::vector<std::string>& task_metrics);

}  // namespace ablate::sweep
