#pragma once

#include "ablate/measurements.h"
#include "worker/engine/model/decoder.h"

namespace ablate {

// decode_tokens_per_second and cache_bytes, of one sequence at the end of the model's context. It
// costs about one forward pass, and changes nothing in the model. Empty if a mixer has no Step of
// its own, since the costs of the default say nothing of the variant.
Metrics MeasureDecoding(Decoder& model);

}  // namespace ablate
