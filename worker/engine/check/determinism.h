#pragma once

#include <optional>
#include <string>

#include "worker/engine/check/probe.h"

namespace ablate {

// Describes how the mixer's results depend on more than its input, its parameters and the seed: on
// earlier calls, or on chance. Either would break an exact resume, and the first can leak.
std::optional<std::string> FindIndeterminism(const ProbeSite& site, int64_t length);

}  // namespace ablate
