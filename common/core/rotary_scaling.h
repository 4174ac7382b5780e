#pragma once

#include <string>
#include <vector>

#include "ablate/run_spec.h"
#include "common/base/json.h"

namespace ablate {

inline constexpr const char* kFirstContext = "original_max_position_embeddings";

// Of Hugging Face's `rope_parameters`, which must have kFirstContext, those
// that scale the positions; "{}" if none do. Throws BadInput for a type that is not implemented.
std::string RotaryScalingText(const Json& parameters);

struct RotaryScaling {
  std::vector<double> rates;  // A factor on each pair of channels' rate; empty for none.
  double gain = 1;            // A factor on the turned Q and K.
};

// For both, the model's sizes and `rope_theta` are valid already. They throw BadInput for a bad or
// missing parameter.
RotaryScaling RotaryScalingOf(const ModelConfig& model);
void ValidateRotaryScaling(const ModelConfig& model);

}  // namespace ablate
