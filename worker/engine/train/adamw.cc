// AdamW, in one fused pass over the parameters.

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>

#include <array>
#include <utility>
#include <vector>

#include "worker/engine/train/optimizer.h"

namespace ablate {
namespace {

[[maybe_unused]] constexpr const char* kAdamCosts =
    R"costs({"name": "adamw", "state": "8*P", "working": "0"})costs";

constexpr double kAdamEpsilon = 1e-8;

class AdamW : public Optimizer {
 public:
  AdamW(Parameters& parameters, Recipe recipe, const std::function<bool(const Parameter&)>& takes)
      : recipe_(std::move(recipe)) {
    groups_[1].weight_decay = recipe_.weight_decay;
    for (const Parameter& parameter : parameters.all()) {
      if (!takes(parameter)) continue;
      Group& group = groups_[parameter.decays ? 1 : 0];
      group.values.push_back(Parameters::ViewOf(parameter, parameters.values()));
      group.gradients.push_back(Parameters::ViewOf(parameter, parameters.Gradients()));
      group.means.push_back(at::zeros_like(group.values.back()));
      group.squares.push_back(at::zeros_like(group.values.back()));
      state_.merge(Parameters::PartsOf(parameter, group.means.back(), "adam.mean."));
      state_.merge(Parameters::PartsOf(parameter, group.squares.back(), "adam.square."));
    }
  }

  void Update(const Step& step) override {
    for (const Group& group : groups_) {
      const Tensor number = at::full({}, step.number, group.values.at(0).options());
      at::_fused_adamw_(group.values, group.gradients, group.means, group.squares, {},
                        std::vector(group.values.size(), number), step.lr, recipe_.beta1,
                        recipe_.beta2, group.weight_decay, kAdamEpsilon, /*amsgrad=*/false,
                        /*maximize=*/false, step.divisor);
    }
  }

  NamedTensors State() const override { return state_; }

 private:
  struct Group {
    std::vector<Tensor> values;
    std::vector<Tensor> gradients;
    std::vector<Tensor> means;
    std::vector<Tensor> squares;
    double weight_decay = 0;
  };

  Recipe recipe_;
  std::array<Group, 2> groups_;  // Without weight decay, and with it.
  NamedTensors state_;
};

}  // namespace

std::unique_ptr<Optimizer> MakeAdamW(Parameters& parameters, const Recipe& recipe,
                                     const std::function<bool(const Parameter&)>& takes) {
  return std::make_unique<AdamW>(parameters, recipe, takes);
}

}  // namespace ablate
