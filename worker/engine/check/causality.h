#pragma once

#include "worker/engine/model/decoder.h"

namespace ablate {

// Throws BadInput, with the position that leaked, if later tokens reach the model's earlier
// outputs. A leak would lower the loss and look like a discovery. A Python variant must also keep
// the sequences of a batch apart, and keep nothing between calls.
void RequireCausal(Decoder& model);

}  // namespace ablate
