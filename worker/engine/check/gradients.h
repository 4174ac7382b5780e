#pragma once

#include <optional>
#include <string>

#include "worker/engine/check/probe.h"

// Each function describes the first fault that it finds.
namespace ablate {

// A gradient that is not finite, or that the ranks could not sum.
std::optional<std::string> FindUnusableGradient(MixerProbe& probe, int64_t length);

// One that finite differences contradict.
std::optional<std::string> FindWrongGradient(const ProbeSite& site, int64_t length);

}  // namespace ablate
