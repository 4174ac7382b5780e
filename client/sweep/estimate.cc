#include "client/sweep/estimate.h"

#include <format>
#include <vector>

#include "ablate/costs.h"
#include "ablate/variants.h"

namespace ablate::sweep {
namespace {

constexpr double kFloatBytes = 4;
constexpr double kCheckpointsKept = 2;

}  // namespace

RunEstimate Estimate(const RunSpec& run, const Execution& execution,
                     std::optional<double> python_flops) {
  const ModelConfig& model = run.model;
  RunEstimate estimate{.parameters = CountParameters(model),
                       .tokens = run.recipe.steps * run.recipe.batch * model.context};
  const std::vector<MixerCost> costs = LayerCosts(model, 1);
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] != kPythonVariant)
      estimate.cache_bytes += costs[layer].cache_bytes;
  }
  estimate.flops = static_cast<double>(run.recipe.steps) * StepFlops(run, execution, python_flops);
  estimate.prefill_flops = ForwardFlops(model, 1, python_flops);
  const MemoryEstimate memory = EstimateMemory(run, execution);
  estimate.activation_bytes = memory.activation_bytes;
  estimate.memory_bytes = memory.peak_bytes;
  estimate.model_bytes = static_cast<double>(estimate.parameters) * kFloatBytes;
  estimate.disk_bytes =
      kCheckpointsKept * (estimate.model_bytes + memory.optimizer_bytes) + estimate.model_bytes;
  return estimate;
}

void FitToMemory(const RunSpec& run, Execution& execution, double memory_bytes, Notes& notes) {
  if (execution.micro_batch == 0)
    execution.micro_batch = MicroBatchWithin(run, execution, memory_bytes);
  if (run.model.has_python()) {
    notes.Add(
        "a Python variant's memory is not known before it runs; if it needs more than standard "
        "attention, lower train.micro_batch");
    return;
  }
  if (FitsMemory(run, execution, memory_bytes)) return;
  const int64_t micro_batch = MicroBatch(run, execution);
  const char* remedy = micro_batch > 1       ? "lower train.micro_batch"
                       : execution.recompute ? "use a smaller model or context"
                                             : "set train.recompute, or use a smaller model";
  notes.Add(std::format(
      "with a micro-batch of {}, a run needs about {:.3g} GB, give or take a quarter, and "
      "resources.memory is {:.3g} GB; {}",
      micro_batch, EstimateMemory(run, execution).peak_bytes / 1e9, memory_bytes / 1e9, remedy));
}

}  // namespace ablate::sweep
