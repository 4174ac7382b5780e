#include "worker/engine/train/optimizer.h"

#include <ATen/ops/linalg_vector_norm.h>

#include "common/base/error.h"
#include "worker/engine/train/schedule.h"

namespace ablate {

std::unique_ptr<Optimizer> MakeOptimizer(Parameters& parameters, const Recipe& recipe,
                                         const Kernels& kernels) {
  if (recipe.optimizer == "adamw")
    return MakeAdamW(parameters, recipe, [](const Parameter&) { return true; });
  if (recipe.optimizer == "muon") return MakeMuon(parameters, recipe, kernels);
  throw BadInput("this engine has no optimizer named " + recipe.optimizer);
}

Tensor ClipAndUpdate(Optimizer& optimizer, Parameters& parameters, const Recipe& recipe,
                     int64_t step) {
  const Tensor& gradients = parameters.Gradients();
  // By rows first: one float32 sum over millions of squares would lose digits on the CPU.
  const Tensor rows = at::linalg_vector_norm(gradients.view({-1, Parameters::kFlatRow}), 2, {1});
  Tensor norm = at::linalg_vector_norm(rows.to(at::kDouble)).to(at::kFloat);
  std::optional<Tensor> divisor;
  if (recipe.clip > 0) divisor = (norm / recipe.clip).clamp_min(1);
  optimizer.Update({step, LearningRate(recipe, step), divisor});
  gradients.zero_();
  return norm;
}

}  // namespace ablate
