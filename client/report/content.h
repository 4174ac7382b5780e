#pragma once

#include <optional>
#include <string>

#include "client/access/sweep_results.h"

namespace ablate {

// All that the page shows, as the JSON that page/content.js describes. The page only draws it.
// It opens with `metric`, and `margin` is for that one alone.
std::string ReportContent(const SweepResults& results, const std::string& metric,
                          std::optional<double> margin);

}  // namespace ablate
