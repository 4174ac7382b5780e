#include "worker/engine/train/comparable_metrics.h"

#include <exception>
#include <format>
#include <iostream>
#include <numbers>
#include <optional>
#include <string>

#include "ablate/costs.h"
#include "worker/engine/python/survey.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/storage/token_text.h"

namespace ablate {
namespace {

void AddBitsPerByte(const AttemptSpec& spec, Metrics& metrics) {
  const std::optional<double> tokens_per_byte = ValidationTokensPerByte(spec.dataset_dir);
  for (const std::string ending : {"", "_skip"}) {
    const auto loss = metrics.find("val_loss" + ending);
    if (!tokens_per_byte || loss == metrics.end()) continue;
    metrics["val_bits_per_byte" + ending] = loss->second * *tokens_per_byte / std::numbers::ln2;
  }
}

}  // namespace

void AddComparableMetrics(const AttemptSpec& spec, const Kernels& kernels, Metrics& metrics) {
  try {
    if (!spec.run.probe) AddBitsPerByte(spec, metrics);
    const RunSpec& run = spec.run;
    const double python_flops = run.model.has_python() ? PythonFlops(run.model, kernels) : 0;
    metrics["train_flops"] = static_cast<double>(run.recipe.steps) * StepFlops(run, python_flops);
  } catch (const std::exception& error) {
    std::cerr << std::format("cannot count the text's bytes or the FLOPs: {}\n", MessageOf(error));
  }
}

}  // namespace ablate
