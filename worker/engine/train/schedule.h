#pragma once

#include <cstdint>

#include "ablate/run_spec.h"

namespace ablate {

// The rate of update number `step`, counted from 1. It rises in a line to `lr` at the end of the
// warm-up. Then it falls along half a cosine, or with "wsd" it stays until the last `decay` steps
// and falls in a line. Either would reach 0 one step after the last.
double LearningRate(const Recipe& recipe, int64_t step);

}  // namespace ablate
