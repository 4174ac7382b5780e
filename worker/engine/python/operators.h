#pragma once

#include "worker/engine/model/mixer.h"

// What Python calls in the engine, as torch.ops.ablate_engine.
namespace ablate {

// Defines the operators. With `tuned`, the float32 matrix products of LibTorch on the CPU also go
// to the tuned kernels, for the rest of the process. Calling it again is harmless.
void OfferOperators(bool tuned);

// While this lives, `embeddings` on this thread gives those of `input`.
class OfferedInput {
 public:
  explicit OfferedInput(const MixerInput& input);
  OfferedInput(const OfferedInput&) = delete;
  OfferedInput& operator=(const OfferedInput&) = delete;
  ~OfferedInput();
};

}  // namespace ablate
