#pragma once

#include <optional>
#include <string>

#include "worker/engine/check/probe.h"

// Looks for input that reaches an output which must not depend on it, in both modes and in two
// ways: by changing that input, and by the gradient, which shows a leak too faint to change a
// float.
//
// A causal mixer may let such input change its rounding, as an FFT does. So an effect that is not 0
// is measured again with all numbers slightly moved. Rounding then comes out anew, and a leak
// stays.
//
// Each function describes the first leak that it finds, with its position.
namespace ablate {

struct LeakSearch {
  int64_t length;
  int64_t cuts;        // At so many places, at most, the sequence is cut into past and future.
  bool alone = false;  // One sequence a pass, for a mixer whose sequences affect each other.
};

std::optional<std::string> FindLeakFromTheFuture(MixerProbe& probe, const LeakSearch& search);
std::optional<std::string> FindLeakBetweenSequences(MixerProbe& probe, int64_t length);

}  // namespace ablate
