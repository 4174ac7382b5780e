#pragma once

#include <string_view>

#include "common/base/json.h"
#include "common/study/labels.h"

namespace ablate {

// A flat object with all that decides a run, defaults included, under the sweep file's keys.
Json SettingsOfRun(std::string_view spec, const CellLabels& labels);

}  // namespace ablate
