#include "worker/engine/train/optimizer.h"

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>
#include <numbers>

namespace ablate {
namespace {

constexpr double kAdamEpsilon = 1e-8;
[[maybe_unused]] constexpr const char* kAdamCosts =
    R"costs({"name": "adamw", "state": "8*P", "working": "0"})costs";

// By rows first: one float32 sum over millions of squares would lose digits on the CPU.
at::Tensor NormOf(const at::Tensor& flat) {
  const at::Tensor rows = at::linalg_vector_norm(flat.view({-1, Parameters::kFlatRow}), 2, {1});
  return at::linalg_vector_norm(rows.to(at::kDouble)).to(at::kFloat);
}

}  // namespace

double LearningRate(const Recipe& recipe, int64_t step) {
  const auto ratio = [](int64_t a, int64_t b) {
    return static_cast<double>(a) / static_cast<double>(b);
  };
  if (step <= recipe.warmup) return recipe.lr * ratio(step, recipe.warmup);
  const double progress = ratio(step - 1 - recipe.warmup, recipe.steps - recipe.warmup);
  return recipe.lr * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

Optimizer::Optimizer(Parameters& parameters, const Recipe& recipe)
    : parameters_(parameters),
      recipe_(recipe),
      means_(at::zeros_like(parameters.values())),
      squares_(at::zeros_like(parameters.values())) {
  groups_[1].weight_decay = recipe.weight_decay;
  for (const Parameter& parameter : parameters.all()) {
    Group& group = groups_[parameter.decays ? 1 : 0];
    group.values.push_back(Parameters::ViewOf(parameter, parameters.values()));
    group.gradients.push_back(Parameters::ViewOf(parameter, parameters.Gradients()));
    group.means.push_back(Parameters::ViewOf(parameter, means_));
    group.squares.push_back(Parameters::ViewOf(parameter, squares_));
  }
}

at::Tensor Optimizer::Update(int64_t step) {
  const at::Tensor& gradients = parameters_.Gradients();
  at::Tensor norm = NormOf(gradients);
  std::optional<at::Tensor> divisor;
  if (recipe_.clip > 0) divisor = (norm / recipe_.clip).clamp_min(1);
  const at::Tensor step_count = at::full({}, step, gradients.options());
  for (const Group& group : groups_) {
    at::_fused_adamw_(group.values, group.gradients, group.means, group.squares, {},
                      std::vector(group.values.size(), step_count), LearningRate(recipe_, step),
                      recipe_.beta1, recipe_.beta2, group.weight_decay, kAdamEpsilon,
                      /*amsgrad=*/false, /*maximize=*/false, divisor);
  }
  gradients.zero_();
  return norm;
}

NamedTensors Optimizer::State() const {
  NamedTensors state;
  for (const auto& [name, view] : parameters_.Named(means_)) state["adam.mean." + name] = view;
  for (const auto& [name, view] : parameters_.Named(squares_)) state["adam.square." + name] = view;
  return state;
}

}  // namespace ablate
