#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "ablate/run_spec.h"
#include "worker/engine/distributed/gradient_reducer.h"
#include "worker/engine/gpu/replayed_pass.h"
#include "worker/engine/model/decoder.h"
#include "worker/engine/train/batch_source.h"
#include "worker/engine/train/optimizer.h"

namespace ablate {

// One rank's model, optimizer and data: the arithmetic of a run, without files, clocks or signals.
class Trainer {
 public:
  struct StepResult {
    double loss;
    double gradient_norm;
    bool anyone_stops;
  };

  // The model is all zeros until Initialize, or until State() is loaded. Throws BadInput if the
  // shards do not fit the run.
  Trainer(const AttemptSpec& spec, const Kernels& kernels, Group& group);

  void Initialize();

  // From now on steps replay their passes, if the model and the shortcuts allow it. It is for a
  // rank that is alone, and comes once the model has its values.
  bool StartReplaying(const Shortcuts& shortcuts);
  // Frees the memory of the replayed pass.
  void StopReplaying();

  // Makes update number `step`, counted from 1. The ranks' wishes to stop travel with the loss, so
  // that all stop at the same step.
  StepResult Step(int64_t step, const std::function<bool()>& wants_to_stop);

  // The mean loss, in nats, over every held-out target.
  double ValidationLoss(Layers layers);
  // The same, but it gives up, with nothing on every rank, as soon as any rank wants to stop.
  std::optional<double> ValidationLossUnless(const std::function<bool()>& wants_to_stop,
                                             Layers layers);
  // The share of those targets that have the highest logit.
  double Accuracy(Layers layers);

  Decoder& model() { return model_; }
  int64_t micro_batch() const { return micro_batch_; }

  // Views of all that a step changes.
  NamedTensors State() const;

 private:
  double TargetsInStep() const;
  // Every target weighs the same, however the batch is split.
  float GradientScale() const;
  // Over all ranks, of a measure that has a value for each target.
  std::optional<double> HeldOutMean(const std::function<Tensor(const Batch&)>& measure,
                                    const std::function<bool()>& wants_to_stop);

  RunSpec run_;
  int64_t micro_batch_;
  Group& group_;
  std::unique_ptr<BatchSource> batches_;
  Decoder model_;
  std::unique_ptr<Optimizer> optimizer_;
  GradientReducer reducer_;
  std::optional<ReplayedPass> replayed_;
};

}  // namespace ablate
