#include "worker/engine/train/trainer.h"

#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

#include "ablate/probes.h"
#include "worker/engine/model/training_pass.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/random.h"

namespace ablate {
Trainer::Trainer(const AttemptSpec& spec, const Kernels& kernels, Group& group)
    : run_(spec.run),
      micro_batch_(MicroBatch(spec.run, spec.execution)),
      group_(group),
      batches_(OpenBatches(spec, kernels.device())),
      model_(run_.model, kernels),
      optimizer_(MakeOptimizer(model_.parameters(), run_.recipe, kernels)),
      reducer_(model_.parameters(), group) {
  if (spec.execution.recompute) model_.Recompute();
}

void Trainer::Initialize() {
  model_.Initialize(run_.seed,
                    run_.fixed_tokens.empty() ? batches_->FixedTokens() : run_.fixed_tokens);
}

double Trainer::TargetsInStep() const {
  return static_cast<double>(run_.recipe.batch * TargetsInSequence(run_));
}

float Trainer::GradientScale() const { return static_cast<float>(1 / TargetsInStep()); }

bool Trainer::StartReplaying(const Shortcuts& shortcuts) {
  // A graph would freeze whatever a user's Python decides from one pass to the next. A last pass of
  // another size would need its memory beside the graph's.
  if (shortcuts.Allows(Shortcut::kReplay) && !run_.model.has_python() &&
      run_.recipe.batch % micro_batch_ == 0) {
    replayed_.emplace(model_, micro_batch_, GradientScale(), shortcuts,
                      run_.probe ? run_.probe->answers : 0);
  }
  return replayed_.has_value();
}

void Trainer::StopReplaying() {
  replayed_.reset();
  if (const Gpu* gpu = OpenedGpu()) gpu->ReleaseSpareMemory();
}

Trainer::StepResult Trainer::Step(int64_t step, const std::function<bool()>& wants_to_stop) {
  const int64_t batch = run_.recipe.batch;
  const auto options = at::device(model_.kernels().device()).dtype(at::kDouble);
  Tensor outcome;
  {
    const ExpectNoSynchronization asynchronous;
    const Tensor total = at::zeros({}, options);
    const Share share = group_.ShareOf(batch);
    for (int64_t first = share.begin; first < share.end; first += micro_batch_) {
      const int64_t end = std::min(first + micro_batch_, share.end);
      const int64_t sequence = (step - 1) * batch + first;
      if (end == share.end) reducer_.Arm();
      const TrainingPass pass(RandomBits(RandomKey(run_.seed, "training pass"), sequence));
      const Batch part = batches_->Training(sequence, end - first);
      const Tensor scores =
          replayed_ ? replayed_->Score(part) : model_.Score(part, Layers::kAll, GradientScale());
      total.sub_(scores.sum(at::kDouble));
    }
    const Tensor shared = at::stack({total, at::full({}, wants_to_stop(), options)});
    reducer_.Finish(shared);
    const Tensor norm = ClipAndUpdate(*optimizer_, model_.parameters(), run_.recipe, step);
    outcome = at::stack({shared[0], norm.to(at::kDouble), shared[1]});
  }
  outcome = outcome.cpu();
  const double* values = outcome.const_data_ptr<double>();
  return {values[0] / TargetsInStep(), values[1], values[2] > 0};
}

double Trainer::ValidationLoss(Layers layers) {
  return ValidationLossUnless([] { return false; }, layers).value();
}

std::optional<double> Trainer::ValidationLossUnless(const std::function<bool()>& wants_to_stop,
                                                    Layers layers) {
  return HeldOutMean([&](const Batch& batch) { return -model_.Score(batch, layers, {}); },
                     wants_to_stop);
}

double Trainer::Accuracy(Layers layers) {
  const auto hits = [&](const Batch& batch) {
    return model_.Likeliest(batch, layers).eq(batch.targets);
  };
  return HeldOutMean(hits, [] { return false; }).value();
}

std::optional<double> Trainer::HeldOutMean(const std::function<Tensor(const Batch&)>& measure,
                                           const std::function<bool()>& wants_to_stop) {
  // The sum, the number of its terms, and the number of ranks that gave up.
  const Tensor sums = at::zeros({3}, at::device(model_.kernels().device()).dtype(at::kDouble));
  const auto add = [&](const Batch& batch) {
    sums[0].add_(measure(batch).sum(at::kDouble));
    sums[1].add_(batch.targets.numel());
  };
  const Share share = group_.ShareOf(batches_->held_out_sequences());
  for (int64_t first = share.begin; first < share.end; first += micro_batch_) {
    if (wants_to_stop()) {
      sums[2].fill_(1);
      break;
    }
    add(batches_->HeldOut(first, std::min(micro_batch_, share.end - first)));
  }
  if (group_.rank() == 0) {
    if (const std::optional<Batch> rest = batches_->HeldOutRest()) add(*rest);
  }
  group_.Sum(sums);
  if (sums[2].item<double>() > 0) return std::nullopt;
  return sums[0].item<double>() / sums[1].item<double>();
}

NamedTensors Trainer::State() const {
  NamedTensors state = model_.Tensors();
  state.merge(optimizer_->State());
  return state;
}

}  // namespace ablate
