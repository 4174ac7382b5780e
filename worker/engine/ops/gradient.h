#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

// The one seam to LibTorch's autograd, whose headers are slow to compile.
namespace ablate {

using Tensors = std::vector<at::Tensor>;

// From each output's gradient to each input's. That of an unused output is undefined, and an
// undefined result means zero.
using Backward = std::function<Tensors(const Tensors& output_gradients)>;

// Gives the values of a tensor of the forward pass again.
using Recall = std::function<at::Tensor()>;

// Makes `outputs`, which were computed outside autograd, differentiable functions of `inputs`, some
// of which may be undefined. `backward` may hold both. It runs at most once, and is then freed.
// `remake` computes the first output again, where that is cheap, from what `backward` holds anyway.
Tensors WithGradient(const Tensors& inputs, const Tensors& outputs, Backward backward,
                     Recall remake = nullptr);

// For a backward pass that needs `x`. It holds no memory of its own if `x` came with a `remake`.
Recall Keep(const at::Tensor& x);

// function(inputs), of which only the inputs are kept: the backward pass calls it again, and it
// must then give the same. Some input must need a gradient, and others may be undefined.
Tensors Recomputed(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs);

// Calls `hook` whenever a backward pass has added to a leaf's gradient. An empty hook removes it.
void OnGradientReady(const at::Tensor& leaf, std::function<void()> hook);

}  // namespace ablate
