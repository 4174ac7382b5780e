#pragma once

#include "worker/engine/ops/kernels.h"

// The two ends of a model. Their tables are its largest tensors, so both add their gradients
// straight to the table's grad(), and on a CPU without the dense copy that autograd would make.
namespace ablate {

// The rows of `table` [V, D] for `ids` of any shape.
Tensor Embed(const Tensor& table, const Tensor& ids);

// The float32 log-probabilities [N] of `targets` [N] under hidden [N, D] times head [V, D]
// transposed. With a `gradient_scale` it also runs the whole backward pass, for that multiple of
// the summed negative log-likelihood. It holds the logits of one block of rows at a time.
Tensor ScoreTargets(const Kernels& kernels, const Tensor& hidden, const Tensor& head,
                    const Tensor& targets, std::optional<float> gradient_scale);

// The id [N] with the highest logit in each row, also a block at a time. Not differentiable.
Tensor LikeliestIds(const Kernels& kernels, const Tensor& hidden, const Tensor& head);

}  // namespace ablate
