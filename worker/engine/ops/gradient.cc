#include "worker/engine/ops/gradient.h"

#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/function_hook.h>

#include <utility>

namespace ablate {
namespace {

using torch::autograd::AutogradContext;

struct Closure : torch::CustomClassHolder {
  Backward backward;
  Recall remake;
  std::vector<size_t> defined_inputs;
};

c10::intrusive_ptr<Closure> ClosureOf(AutogradContext& context) {
  return c10::static_intrusive_pointer_cast<Closure>(context.saved_data["closure"].toCapsule());
}

struct Custom : torch::autograd::Function<Custom> {
  // autograd takes every argument that it recognises as tensors for an input.
  struct Payload {
    const Tensors* outputs;
    c10::intrusive_ptr<Closure> closure;
  };

  static Tensors forward(AutogradContext* context, at::TensorList /*inputs*/,
                         const Payload& payload) {
    context->set_materialize_grads(false);
    context->saved_data["closure"] = c10::IValue::make_capsule(payload.closure);
    // The history goes on aliases, or a closure that holds an output would keep itself alive.
    Tensors aliases;
    for (const at::Tensor& output : *payload.outputs) aliases.push_back(output.tensor_data());
    return aliases;
  }

  static Tensors backward(AutogradContext* context, const Tensors& output_gradients) {
    const auto closure = ClosureOf(*context);
    closure->remake = nullptr;
    const Tensors all = std::exchange(closure->backward, nullptr)(output_gradients);
    Tensors gradients;
    for (const size_t input : closure->defined_inputs) gradients.push_back(all.at(input));
    gradients.emplace_back();  // For the payload.
    return gradients;
  }
};

class ReadyHook : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit ReadyHook(std::function<void()> hook) : hook_(std::move(hook)) {}
  void operator()(const at::Tensor& /*leaf*/) override { hook_(); }

 private:
  std::function<void()> hook_;
};

// Passes the defined ones of `gradients` back from `outputs`.
void PassBack(Tensors outputs, const Tensors& gradients) {
  Tensors roots;
  Tensors root_gradients;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!gradients[i].defined()) continue;
    roots.push_back(std::move(outputs[i]));
    root_gradients.push_back(gradients[i]);
  }
  if (!roots.empty()) torch::autograd::backward(roots, root_gradients);
}

}  // namespace

Tensors WithGradient(const Tensors& inputs, const Tensors& outputs, Backward backward,
                     Recall remake) {
  if (!at::GradMode::is_enabled()) return outputs;
  auto closure = c10::make_intrusive<Closure>();
  closure->backward = std::move(backward);
  closure->remake = std::move(remake);
  Tensors defined;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    defined.push_back(inputs[i]);
    closure->defined_inputs.push_back(i);
  }
  return Custom::apply(at::TensorList(defined), Custom::Payload{&outputs, closure});
}

Recall Keep(const at::Tensor& x) {
  auto* maker = dynamic_cast<torch::autograd::CppNode<Custom>*>(x.grad_fn().get());
  if (maker != nullptr && x.output_nr() == 0) {
    if (Recall remake = ClosureOf(maker->ctx_)->remake) return remake;
  }
  return [kept = x.detach()] { return kept; };
}

Tensors Recomputed(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs) {
  if (!at::GradMode::is_enabled()) return function(inputs);
  Tensors outputs;
  {
    const at::NoGradGuard no_gradients;
    outputs = function(inputs);
  }
  return WithGradient(inputs, outputs, [=](const Tensors& d) {
    const at::AutoGradMode with_gradients(true);
    Tensors leaves = inputs;
    for (at::Tensor& leaf : leaves) {
      if (leaf.defined()) leaf = leaf.detach().requires_grad_();
    }
    PassBack(function(leaves), d);
    for (at::Tensor& leaf : leaves) {
      if (leaf.defined()) leaf = at::Tensor(leaf.grad());
    }
    return leaves;
  });
}

// Of a layer it keeps the residual and the update.
[[maybe_unused]] constexpr const char* kRecomputedCosts =
    R"costs({"name": "recomputation", "layer": "T*d*(4 + n)"})costs";

void OnGradientReady(const at::Tensor& leaf, std::function<void()> hook) {
  torch::autograd::impl::set_post_acc_grad_hooks(
      leaf, hook ? std::make_unique<ReadyHook>(std::move(hook)) : nullptr);
}

}  // namespace ablate
