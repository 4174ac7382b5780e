#pragma once

#include "ablate/run_spec.h"
#include "common/base/json.h"

namespace ablate {

// Sets the model's rotary scaling from Hugging Face's `rope_parameters`, which must have
// `original_max_position_embeddings`. The model's sizes and `rope_theta` are valid already. Throws
// BadInput for a type that is not implemented, and for a bad or missing parameter.
void ReadRotaryScaling(const Json& parameters, ModelConfig& model);

}  // namespace ablate
