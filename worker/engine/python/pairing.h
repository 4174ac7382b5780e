#pragma once

#include <map>
#include <string>

#include "ablate/measurements.h"
#include "ablate/run_spec.h"
#include "worker/engine/model/parameters.h"

// Which of a Python mixer's matrices start from the values of standard attention's, so that a run
// differs from the baseline of its seed in the design alone. The mixer's names start with `prefix`.
namespace ablate {

// By the name of standard attention's matrix, such as "q_proj.weight": the mixer's that the engine
// starts, has that shape, and has that name or is the only one to end in it.
std::map<std::string, const Parameter*> PairWithStandard(const Parameters& parameters,
                                                         const std::string& prefix,
                                                         const ModelConfig& model);

// The share of the values of standard attention's matrices that have a partner, from 0 to 1.
double SharedStart(const Parameters& parameters, const std::string& prefix,
                   const ModelConfig& model);

// `shared_initial_values`, the mean of that over a Decoder's Python layers. Empty without any.
Metrics StartMetrics(const Parameters& parameters, const ModelConfig& model);

}  // namespace ablate
