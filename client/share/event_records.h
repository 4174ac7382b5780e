#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/json.h"

// The records of a TensorBoard event file, which is such records one after another. Times are
// seconds since 1970.
namespace ablate {

// What a file starts with. `settings` is a flat object of the run's hyperparameters.
std::string OpeningRecords(double time, const Json& settings);

std::string ScalarRecord(double time, int64_t step, std::string_view tag, double value);

}  // namespace ablate
