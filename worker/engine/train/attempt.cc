#include "worker/engine/train/attempt.h"

#include <ATen/ops/full.h>
#include <torch/version.h>

#include <chrono>
#include <cmath>
#include <format>
#include <iostream>
#include <limits>
#include <optional>

#include "ablate/costs.h"
#include "ablate/probes.h"
#include "ablate/variants.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "worker/engine/check/causality.h"
#include "worker/engine/eval/decoding_cost.h"
#include "worker/engine/ops/choice/product_speed.h"
#include "worker/engine/python/pairing.h"
#include "worker/engine/python/python_mixer.h"
#include "worker/engine/python/survey.h"
#include "worker/engine/runtime/device.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/storage/checkpoints.h"
#include "worker/engine/storage/model_folder.h"
#include "worker/engine/storage/run_record.h"
#include "worker/engine/storage/start_from.h"
#include "worker/engine/train/comparable_metrics.h"
#include "worker/engine/train/curves.h"
#include "worker/engine/train/schedule.h"
#include "worker/engine/train/trainer.h"

namespace ablate {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kDefaultSaveInterval{10};
constexpr int64_t kLogLines = 20;
// In a checkpoint, once there are any.
constexpr const char* kValidationLosses = "validation_losses";

int64_t FromLeader(int64_t value, Group& group, const Kernels& kernels) {
  const Tensor shared = at::full({1}, value, at::device(kernels.device()).dtype(at::kLong));
  group.Broadcast(shared);
  return shared.item<int64_t>();
}

class Attempt {
 public:
  Attempt(const AttemptSpec& spec, const Kernels& kernels, Group& group, const AttemptHooks& hooks)
      : spec_(spec),
        group_(group),
        hooks_(hooks),
        trainer_(spec, kernels, group),
        curves_(spec.run.recipe.steps),
        checkpoints_(spec.run_dir / "checkpoints", Serialize(spec.run), spec.attempt) {}

  Finished Run() {
    Resume();
    const int64_t steps = spec_.run.recipe.steps;
    while (step_ < steps) {
      // After the step's checkpoint, so that a stop need not wait. Resuming there measures it anew.
      if (ValidationIsDue() && !ValidateOnTheWay()) return Interrupt();
      const Trainer::StepResult result = Step();
      if (!std::isfinite(result.loss) || !std::isfinite(result.gradient_norm)) {
        return Conclude(Diverged(std::isfinite(result.loss) ? "gradient" : "loss"));
      }
      if (step_ == steps) break;
      if (result.anyone_stops) return Interrupt();
      if (SaveIsDue()) Save();
    }
    return Conclude(Validate());
  }

 private:
  bool leads() const { return group_.rank() == 0; }

  NamedTensors State() const {
    NamedTensors state = trainer_.State();
    state["curves"] = curves_.tensor();
    if (curves_.has_validation_loss()) state[kValidationLosses] = curves_.validation_losses();
    return state;
  }

  void Initialize() {
    trainer_.Initialize();
    if (spec_.run.model.init_from.empty()) return;
    if (leads()) StartFrom(spec_.initial_weights, spec_.run, trainer_.model());
    for (const auto& [name, tensor] : trainer_.model().Tensors()) group_.Broadcast(tensor);
  }

  void Resume() {
    const Kernels& kernels = trainer_.model().kernels();
    const NamedTensors optional = {{kValidationLosses, curves_.validation_losses()}};
    if (leads()) saved_step_ = checkpoints_.Restore(State(), optional).value_or(0);
    step_ = FromLeader(saved_step_, group_, kernels);
    if (step_ > 0) {
      for (const auto& [name, tensor] : trainer_.State()) group_.Broadcast(tensor);
    } else {
      Initialize();
    }

    Started started = StartedAt(step_, spec_, kernels);
    started.replay = replays_ = hooks_.shortcuts && trainer_.StartReplaying(*hooks_.shortcuts);
    started.fallback = hooks_.fallback;
    if (step_ == 0) RequireCausal(trainer_.model());
    hooks_.report(started);
    std::cerr << std::format(
        "{} parameters, {} kernels on {}{}, {} thread(s), micro-batch {}, from step {}\n",
        trainer_.model().parameters().count(), kernels.name(), spec_.execution.device,
        started.replay ? " with graph replay" : "", spec_.execution.threads, trainer_.micro_batch(),
        step_);
    for (int64_t step = 1; step <= step_ && leads(); ++step) hooks_.report(curves_.At(step));
    last_save_ = Clock::now();
  }

  Trainer::StepResult Step() {
    const Recipe& recipe = spec_.run.recipe;
    const Clock::time_point start = Clock::now();
    const Trainer::StepResult result = trainer_.Step(++step_, hooks_.stop_requested);
    const std::chrono::duration<double> time = Clock::now() - start;
    ++steps_made_;
    seconds_in_steps_ += time.count();
    const double speed = static_cast<double>(recipe.batch * spec_.run.model.context) / time.count();
    curves_.Set(step_, {result.loss, result.gradient_norm, LearningRate(recipe, step_), speed});
    if (leads()) hooks_.report(curves_.At(step_));
    if (step_ % std::max<int64_t>(recipe.steps / kLogLines, 1) == 0) {
      std::cerr << std::format("step {} of {}: loss {:.4f}, {:.0f} tokens/s\n", step_, recipe.steps,
                               result.loss, speed);
    }
    return result;
  }

  bool SaveIsDue() const {
    const int64_t every = spec_.execution.checkpoint_every;
    return every > 0 ? step_ % every == 0 : Clock::now() - last_save_ >= kDefaultSaveInterval;
  }

  void Save() {
    if (!leads() || saved_step_ == step_) return;
    checkpoints_.Save(step_, State());
    saved_step_ = step_;
    hooks_.report(Checkpointed{step_});
    last_save_ = Clock::now();
  }

  Finished Interrupt() {
    Save();
    return {.outcome = Outcome::kInterrupted, .step = step_};
  }

  bool ValidationIsDue() const {
    const int64_t every = spec_.execution.eval_every;
    return every > 0 && step_ > 0 && step_ % every == 0;
  }

  // False if a rank wants to stop. The replayed pass makes room meanwhile: running out of memory
  // would halve the micro-batch, and so change the weights.
  bool ValidateOnTheWay() {
    if (replays_) trainer_.StopReplaying();
    const std::optional<double> loss =
        trainer_.ValidationLossUnless(hooks_.stop_requested, Layers::kAll);
    if (!loss) return false;
    std::cerr << std::format("step {}: validation loss {:.4f}\n", step_, *loss);
    ReportValidation(*loss);
    if (replays_) trainer_.StartReplaying(*hooks_.shortcuts);
    return true;
  }

  void ReportValidation(double loss) {
    curves_.SetValidationLoss(step_, loss);
    if (leads()) hooks_.report(Progress{step_, {{"val_loss", loss}}});
  }

  // The layers that the model is validated with, by the ending of those metrics' names.
  std::map<std::string, Layers> ValidationPasses() const {
    std::map<std::string, Layers> passes = {{"", Layers::kAll}};
    if (spec_.run.model.is_hybrid()) passes["_skip"] = Layers::kSkipVariants;
    return passes;
  }

  Finished Diverged(std::string_view what) const {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    Metrics metrics = curves_.Summary(step_);
    metrics["train_loss"] = kNan;
    for (const auto& [ending, layers] : ValidationPasses()) {
      metrics["val_loss" + ending] = kNan;
      if (spec_.run.probe) metrics[AccuracyMetric(spec_.run.probe->name) + ending] = kNan;
    }
    return {Outcome::kDiverged, step_, metrics, "",
            std::format("the {} was not finite at step {}", what, step_)};
  }

  Finished Validate() {
    trainer_.StopReplaying();
    Metrics metrics = curves_.Summary(step_);
    for (const auto& [ending, layers] : ValidationPasses())
      metrics["val_loss" + ending] = trainer_.ValidationLoss(layers);
    if (spec_.execution.eval_every > 0) ReportValidation(metrics["val_loss"]);
    if (!std::isfinite(metrics["val_loss"])) return Diverged("validation loss");
    if (spec_.run.probe) metrics.merge(ProbeMetrics(*spec_.run.probe));
    const std::string model_dir = std::format("model-{}", spec_.attempt);
    if (leads()) {
      SaveModelFolder(trainer_.model(), spec_.run.recipe, spec_.dataset_dir,
                      spec_.run_dir / model_dir, spec_.run.probe);
      metrics.merge(DecodingCost());
      metrics.merge(StartMetrics(trainer_.model().parameters(), spec_.run.model));
    }
    std::cerr << std::format("validation loss {:.4f}\n", metrics["val_loss"]);
    return {Outcome::kSucceeded, step_, metrics, model_dir, ""};
  }

  Metrics ProbeMetrics(const Probe& probe) {
    const int64_t possible = ProbeNamed(probe.name).possible_answers(spec_.run.model.vocabulary);
    Metrics metrics = {{probe.name + ".chance", 1 / static_cast<double>(possible)}};
    const std::string name = AccuracyMetric(probe.name);
    for (const auto& [ending, layers] : ValidationPasses())
      metrics[name + ending] = trainer_.Accuracy(layers);
    std::cerr << std::format("{} {:.4f}\n", name, metrics[name]);
    return metrics;
  }

  // It is not worth the training's result.
  Metrics DecodingCost() {
    try {
      return MeasureDecoding(trainer_.model());
    } catch (const std::exception& error) {
      std::cerr << std::format("cannot measure decoding: {}\n", MessageOf(error));
      return {};
    }
  }

  // After the last step, so that the first does not wait for it. Nor is it worth the result.
  Metrics UseOfDevice() {
    const Kernels& kernels = trainer_.model().kernels();
    const bool has_formulas = !spec_.run.model.has_python();
    Metrics metrics;
    try {
      if (const std::optional<int64_t> bytes = PeakMemoryBytes(kernels.device())) {
        metrics["peak_memory_bytes"] = static_cast<double>(*bytes);
        const double estimate = EstimateMemory(spec_.run, spec_.execution).peak_bytes / 1e6;
        std::cerr << std::format(
            "peak memory {} MB{}\n", *bytes / 1'000'000,
            has_formulas ? std::format(", estimated {:.0f} MB", estimate) : "");
      }
      if (!has_formulas) return metrics;
      const double flops = static_cast<double>(steps_made_) * StepFlops(spec_.run, spec_.execution);
      const double peak = group_.size() * PeakProductSpeed(kernels.device(), kernels.dtype());
      metrics["peak_share"] = flops / seconds_in_steps_ / peak;
    } catch (const std::exception& error) {
      std::cerr << std::format("cannot measure the device's peak: {}\n", MessageOf(error));
    }
    return metrics;
  }

  // The checkpoints go only once the result is on disk.
  Finished Conclude(Finished finished) {
    if (!finished.message.empty()) std::cerr << finished.message << '\n';
    if (!leads()) return {finished.outcome, step_};
    finished.metrics.merge(UseOfDevice());
    AddComparableMetrics(spec_, trainer_.model().kernels(), finished.metrics);
    RunRecord record{.finished = finished};
    for (int64_t step = 1; step <= step_; ++step) record.curves.push_back(curves_.At(step));
    WriteRunRecord(spec_, record);
    checkpoints_.RemoveAll();
    return finished;
  }

  const AttemptSpec& spec_;
  Group& group_;
  const AttemptHooks& hooks_;
  Trainer trainer_;
  Curves curves_;
  Checkpoints checkpoints_;
  int64_t step_ = 0;
  int64_t saved_step_ = 0;  // Rank 0 alone knows it.
  bool replays_ = false;
  int64_t steps_made_ = 0;  // By this attempt: an earlier one may have had another device.
  double seconds_in_steps_ = 0;
  Clock::time_point last_save_;
};

}  // namespace

Started StartedAt(int64_t step, const AttemptSpec& spec, const Kernels& kernels) {
  Started started{step,
                  std::string(kernels.name()),
                  spec.execution.device,
                  spec.execution.threads,
                  MicroBatch(spec.run, spec.execution),
                  std::string(ProductVersion()),
                  TORCH_VERSION};
  started.packages = ImportedPackages();
  return started;
}

Finished RunAttempt(const AttemptSpec& spec, const Kernels& kernels, Group& group,
                    const AttemptHooks& hooks) {
  RequireSameVersions(spec.run);
  const std::optional<RunRecord> record = group.rank() == 0 ? ReadRunRecord(spec) : std::nullopt;
  const int64_t finished_at = FromLeader(record ? record->finished.step : 0, group, kernels);
  if (finished_at == 0) {
    RequireSameMeaning(spec.run, kernels);
    return Attempt(spec, kernels, group, hooks).Run();
  }

  std::cerr << "an earlier attempt has finished this run\n";
  hooks.report(StartedAt(finished_at, spec, kernels));
  if (!record) return {Outcome::kSucceeded, finished_at};
  std::ranges::for_each(record->curves, hooks.report);
  return record->finished;
}

}  // namespace ablate
