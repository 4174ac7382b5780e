// The portable form of the operations that treat each token alone.

#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>

#include <cmath>

#include "worker/engine/ops/heads.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

Tensor Kernels::Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  return at::linear(x, weight.to(dtype_), bias.defined() ? bias.to(dtype_) : bias);
}

NormedSum Kernels::AddAndNorm(const Tensor& residual, const Tensor& update, const Tensor& gain,
                              double epsilon) const {
  const Tensor sum = update.defined() ? residual + update : residual;
  return {sum, at::rms_norm(sum, {sum.size(-1)}, gain, epsilon).to(dtype_)};
}

Tensor Kernels::Norm(const Tensor& x, const Tensor& gain, double epsilon) const {
  return AddAndNorm(x.to(at::kFloat), Tensor(), gain, epsilon).normed;
}

Tensor Kernels::Rotate(const Tensor& x, const RotaryTable& table) const {
  const auto halves = x.chunk(2, -1);
  const Tensor cos = table.cos.unsqueeze(1).to(dtype_);
  const Tensor sin = table.sin.unsqueeze(1).to(dtype_);
  return at::cat(
      {(halves[0] * cos).addcmul(halves[1], -sin), (halves[1] * cos).addcmul(halves[0], sin)}, -1);
}

std::vector<Tensor> Kernels::SplitAndRotate(const Tensor& projection, at::IntArrayRef heads,
                                            const RotaryTable& table) const {
  std::vector<Tensor> parts = projection.split_with_sizes(heads, 2);
  parts[0] = Rotate(parts[0], table);
  parts[1] = Rotate(parts[1], table);
  return parts;
}

Tensor Kernels::TokenScores(const Tensor& q, const Tensor& k) const {
  const Tensor products = at::silu(q.to(at::kFloat)) * RepeatHeads(k, q.size(2));
  return products.sum(3) / std::sqrt(static_cast<double>(q.size(3)));
}

Tensor Kernels::FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const {
  const auto halves = Linear(x, gate_up, {}).chunk(2, -1);
  return Linear(at::silu(halves[0]) * halves[1], down, {});
}

Tensor Kernels::Gate(const Tensor& x, const Tensor& gate, Gating gating) const {
  return x.flatten(2) * (gating == Gating::kSilu ? at::silu(gate) : gate.sigmoid());
}

void Kernels::Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const {
  if (out.scalar_type() == a.scalar_type()) {
    out.addmm_(a, b, accumulate ? 1 : 0);
  } else if (accumulate) {
    out.add_(a.mm(b));
  } else {
    out.copy_(a.mm(b));
  }
}

Tensor Kernels::CrossEntropy(Tensor& logits, const Tensor& targets,
                             std::optional<float> gradient_scale) const {
  const Tensor columns = targets.unsqueeze(1);
  Tensor all = logits.log_softmax(1, at::kFloat);
  const Tensor picked = all.gather(1, columns);
  if (gradient_scale)
    logits.copy_(all.exp_().scatter_(1, columns, picked.expm1()).mul_(*gradient_scale));
  return picked.squeeze(1);
}

// Autograd keeps a norm's result in both precisions, and about twice the tuned kernels' other
// numbers. The loss has two float32 copies of its logits, and in bf16 the head's gradient.
[[maybe_unused]] constexpr const char* kPortableCosts = R"costs({
  "name": "portable kernels",
  "norm": "T*d*(8 + n)",
  "layer": "T*(2*d + qk)*(8 + n) + 2*n*(2*T*f + activations)",
  "backward": "2*n*T*(f + 3*d) + 8*f*d",
  "loss": "8*logits + half*n*V*d"
})costs";

}  // namespace ablate
