#include "worker/engine/gpu/replayed_pass.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "common/base/error.h"
#include "worker/engine/model/training_pass.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate {
namespace {

Tensor MadeUpWindows(const Decoder& model, int64_t sequences, int64_t stride) {
  const auto options = at::device(model.kernels().device()).dtype(at::kLong);
  const Tensor numbers = at::arange(sequences * (model.config().context + 1), options);
  return ((numbers + 1) * stride % model.config().vocabulary).view({sequences, -1});
}

// The bits of the scores of two passes, and sums of the bits of their gradient, of which a copy
// might not fit. Each pass has tokens and a key of its own, so that what a graph has frozen shows.
Tensor FingerprintOf(Decoder& model, int64_t sequences,
                     const std::function<Tensor(const Tensor&)>& score) {
  Tensors parts;
  for (const int64_t stride : {7919, 104729}) {
    const TrainingPass pass(stride);
    parts.push_back(
        score(MadeUpWindows(model, sequences, stride)).flatten().view(at::kInt).clone());
  }
  const Tensor& gradients = model.parameters().Gradients();
  parts.push_back(gradients.view(at::kInt)
                      .view({-1, Parameters::kFlatRow})
                      .sum(1, /*keepdim=*/false, at::kInt));
  gradients.zero_();
  return at::cat(parts).cpu();
}

}  // namespace

ReplayedPass::ReplayedPass(Decoder& model, int64_t sequences, float gradient_scale,
                           const Shortcuts& shortcuts)
    : windows_(MadeUpWindows(model, sequences, 1)) {
  const auto plain = [&](const Tensor& windows) {
    return model.Score(windows, Layers::kAll, gradient_scale);
  };
  // These are the kernels' first passes at full size. They also set up all that is set up once,
  // which a capture must not hold.
  Tensor expected;
  shortcuts.Prove(Shortcut::kTunedKernels,
                  [&] { expected = FingerprintOf(model, sequences, plain); });

  shortcuts.Prove(Shortcut::kReplay, [&] {
    OpenedGpu()->ReleaseSpareMemory();
    replay_ = OpenedGpu()->Capture([&] {
      const TrainingPass pass(0);
      scores_ = plain(windows_);
    });
    model.parameters().Gradients().zero_();
    const auto replayed = [this](const Tensor& windows) { return Score(windows); };
    if (!FingerprintOf(model, sequences, replayed).equal(expected))
      throw Error("a replayed pass differs from a plain one");
  });
}

const Tensor& ReplayedPass::Score(const Tensor& windows) const {
  windows_.copy_(windows);
  replay_();
  return scores_;
}

}  // namespace ablate
