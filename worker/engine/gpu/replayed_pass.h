#pragma once

#include <functional>

#include "worker/engine/gpu/shortcuts.h"
#include "worker/engine/model/decoder.h"

namespace ablate {

// A training pass over a fixed number of sequences as one CUDA graph. A small model's pass is
// hundreds of launches that each take the host longer than the GPU.
class ReplayedPass {
 public:
  // Captures the pass, and proves that replaying it gives the scores and the gradients of plain
  // passes bit for bit. The model's gradients must be zeros, and are again afterwards. Each
  // sequence has `answers` targets with their places, or with 0 one at every position.
  ReplayedPass(Decoder& model, int64_t sequences, float gradient_scale, const Shortcuts& shortcuts,
               int64_t answers = 0);

  // As Decoder::Score with a gradient. The result lasts until the next call.
  const Tensor& Score(const Batch& batch) const;

 private:
  Batch batch_;
  Tensor scores_;
  std::function<void()> replay_;
};

}  // namespace ablate
