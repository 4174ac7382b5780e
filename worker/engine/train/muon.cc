// Muon: each of the layers' matrices moves along its momentum, made nearly orthogonal. It follows
// torch.optim.Muon with adjust_lr_fn="match_rms_adamw", but iterates in the run's precision.

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "worker/engine/runtime/gpu.h"
#include "worker/engine/runtime/heartbeat.h"
#include "worker/engine/train/optimizer.h"

namespace ablate {
namespace {

// An update holds a stack in float32, and about four more in the run's precision.
[[maybe_unused]] constexpr const char* kMuonCosts = R"costs({
  "name": "muon",
  "state": "8*P - 4*M",
  "working": "(4 + 4*n) * (d*(d + f) + gpu*min(M, 16777216))"
})costs";

constexpr double kMomentum = 0.95;
// The most numbers in a stack on a GPU, where a launch for each small matrix would take longer than
// the arithmetic. On a CPU each matrix is alone, and stays in the cache.
constexpr int64_t kGpuStackNumbers = int64_t{1} << 24;

bool IsMatrixOfLayer(const Parameter& parameter) {
  return parameter.tensor.dim() == 2 && parameter.tensor.numel() > 0 &&
         parameter.parts.front().name.starts_with("model.layers.");
}

// Of stacks [count, m, k] and [count, k, n].
Tensor Products(const Kernels& kernels, const Tensor& a, const Tensor& b) {
  if (a.size(0) > 1) return a.bmm(b);
  Tensor product = at::empty({a.size(1), b.size(2)}, a.options());
  kernels.Multiply(a[0], b[0], product, /*accumulate=*/false);
  return product.unsqueeze(0);
}

// Brings the singular values of each matrix near 1, by five steps of Newton and Schulz's iteration.
// It overwrites `stack`.
Tensor Orthogonalized(const Kernels& kernels, const Tensor& stack) {
  const Tensor rows = at::linalg_vector_norm(stack, 2, {2}, /*keepdim=*/true);
  stack.div_(at::linalg_vector_norm(rows, 2, {1}, /*keepdim=*/true).clamp_min(1e-7));
  Tensor x = stack.to(kernels.dtype());
  const bool is_wide = x.size(1) <= x.size(2);  // The Gram matrix is of the shorter side.
  for (int i = 0; i < 5; ++i) {
    const Tensor gram = is_wide ? Products(kernels, x, x.mT()) : Products(kernels, x.mT(), x);
    const Tensor factor = Products(kernels, gram, gram).mul_(2.0315).add_(gram, -4.7750);
    x = (is_wide ? Products(kernels, factor, x) : Products(kernels, x, factor)).add_(x, 3.4445);
  }
  return x.to(at::kFloat);
}

class Muon : public Optimizer {
 public:
  Muon(Parameters& parameters, const Recipe& recipe, const Kernels& kernels)
      : kernels_(kernels), rest_(MakeAdamW(parameters, recipe, std::not_fn(IsMatrixOfLayer))) {
    const NamedTensors values = parameters.Named(parameters.values());
    const NamedTensors gradients = parameters.Named(parameters.Gradients());
    for (const Parameter& parameter : parameters.all()) {
      if (!IsMatrixOfLayer(parameter)) continue;
      for (const Part& part : parameter.parts) {
        Stack& stack = StackFor(values.at(part.name), parameter.decays ? recipe.weight_decay : 0);
        stack.names.push_back(part.name);
        stack.values.push_back(values.at(part.name));
        stack.gradients.push_back(gradients.at(part.name));
      }
    }
    for (Stack& stack : stacks_) {
      const Tensor& first = stack.values.front();
      stack.momentum =
          at::zeros({std::ssize(stack.values), first.size(0), first.size(1)}, first.options());
    }
  }

  void Update(const Step& step) override {
    rest_->Update(step);
    for (const Stack& stack : stacks_) {
      const Tensor gradients = at::stack(stack.gradients);
      if (step.divisor) gradients.div_(*step.divisor);
      stack.momentum.lerp_(gradients, 1 - kMomentum);
      const Tensor moves = Orthogonalized(kernels_, gradients.lerp_(stack.momentum, kMomentum));
      // So that an entry moves about as far as it does under AdamW.
      const double scale = 0.2 * std::sqrt(std::max(moves.size(1), moves.size(2)));
      at::_foreach_mul_(stack.values, 1 - step.lr * stack.weight_decay);
      at::_foreach_add_(stack.values, moves.mul_(step.lr * scale).unbind(), -1);
      NoteWork();
    }
  }

  NamedTensors State() const override {
    NamedTensors state = rest_->State();
    for (const Stack& stack : stacks_) {
      for (int64_t i = 0; i < std::ssize(stack.names); ++i)
        state["muon.momentum." + stack.names[i]] = stack.momentum[i];
    }
    return state;
  }

 private:
  // Matrices of one shape that are updated together.
  struct Stack {
    double weight_decay;
    std::vector<std::string> names;
    std::vector<Tensor> values;
    std::vector<Tensor> gradients;
    Tensor momentum;
  };

  Stack& StackFor(const Tensor& matrix, double weight_decay) {
    const int64_t most = OpenedGpu() != nullptr ? kGpuStackNumbers / matrix.numel() : 1;
    const auto found = std::ranges::find_if(stacks_, [&](const Stack& stack) {
      return std::ssize(stack.values) < most && stack.values.front().is_same_size(matrix) &&
             stack.weight_decay == weight_decay;
    });
    return found != stacks_.end() ? *found : stacks_.emplace_back(weight_decay);
  }

  const Kernels& kernels_;
  std::unique_ptr<Optimizer> rest_;
  std::vector<Stack> stacks_;
};

}  // namespace

std::unique_ptr<Optimizer> MakeMuon(Parameters& parameters, const Recipe& recipe,
                                    const Kernels& kernels) {
  return std::make_unique<Muon>(parameters, recipe, kernels);
}

}  // namespace ablate
