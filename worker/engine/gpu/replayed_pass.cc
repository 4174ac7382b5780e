#include "worker/engine/gpu/replayed_pass.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include "common/base/error.h"
#include "worker/engine/model/training_pass.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/runtime/gpu.h"

namespace ablate {
namespace {

// Its tensors share no memory, so that others can be copied into them.
Batch MadeUpBatch(const Decoder& model, int64_t sequences, int64_t answers, int64_t stride) {
  const auto options = at::device(model.kernels().device()).dtype(at::kLong);
  const auto numbers = [&](int64_t columns, int64_t start, int64_t below) {
    return ((at::arange(sequences * columns, options) + start) * stride % below)
        .view({sequences, columns});
  };
  const ModelConfig& config = model.config();
  return {numbers(config.context, 1, config.vocabulary),
          numbers(answers > 0 ? answers : config.context, 2, config.vocabulary),
          answers > 0 ? numbers(answers, 1, sequences * config.context) : Tensor()};
}

// The bits of the scores of two passes, and sums of the bits of their gradient, of which a copy
// might not fit. Each pass has tokens and a key of its own, so that what a graph has frozen shows.
Tensor FingerprintOf(Decoder& model, int64_t sequences, int64_t answers,
                     const std::function<Tensor(const Batch&)>& score) {
  Tensors parts;
  for (const int64_t stride : {7919, 104729}) {
    const TrainingPass pass(stride);
    parts.push_back(
        score(MadeUpBatch(model, sequences, answers, stride)).flatten().view(at::kInt).clone());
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
                           const Shortcuts& shortcuts, int64_t answers)
    : batch_(MadeUpBatch(model, sequences, answers, 1)) {
  const auto plain = [&](const Batch& batch) {
    return model.Score(batch, Layers::kAll, gradient_scale);
  };
  // These are the kernels' first passes at full size. They also set up all that is set up once,
  // which a capture must not hold.
  Tensor expected;
  shortcuts.Prove(Shortcut::kTunedKernels,
                  [&] { expected = FingerprintOf(model, sequences, answers, plain); });

  shortcuts.Prove(Shortcut::kReplay, [&] {
    OpenedGpu()->ReleaseSpareMemory();
    replay_ = OpenedGpu()->Capture([&] {
      const TrainingPass pass(0);
      scores_ = plain(batch_);
    });
    model.parameters().Gradients().zero_();
    const auto replayed = [this](const Batch& batch) { return Score(batch); };
    if (!FingerprintOf(model, sequences, answers, replayed).equal(expected))
      throw Error("a replayed pass differs from a plain one");
  });
}

const Tensor& ReplayedPass::Score(const Batch& batch) const {
  batch_.ids.copy_(batch.ids);
  batch_.targets.copy_(batch.targets);
  if (batch_.places.defined()) batch_.places.copy_(batch.places);
  replay_();
  return scores_;
}

}  // namespace ablate
