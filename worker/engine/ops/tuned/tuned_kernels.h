#pragma once

#include <functional>
#include <memory>

#include "worker/engine/ops/kernels.h"
#include "worker/engine/ops/tuned/primitives.h"

namespace ablate {

// Turns a device's primitives into differentiable operations on tensors. It must outlive the
// backward pass of whatever it computed.
class TunedKernels : public Kernels {
 public:
  TunedKernels(at::Device device, at::ScalarType dtype, std::unique_ptr<Primitives> primitives)
      : Kernels(device, dtype), primitives_(std::move(primitives)) {}

  std::string_view name() const override { return "tuned"; }
  NormedSum AddAndNorm(const Tensor& residual, const Tensor& update, const Tensor& gain,
                       double epsilon) const override;
  Tensor Rotate(const Tensor& x, const RotaryTable& table) const override;
  Tensor FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const override;
  Tensor RunningSoftmax(const Tensor& scores, const Tensor& v) const override;
  Tensor CrossEntropy(Tensor& logits, const Tensor& targets,
                      std::optional<float> gradient_scale) const override;

 protected:
  using AttentionPrimitive = std::function<void(const AttentionPass&)>;

  // x [..., D] as a dense matrix [N, D], outside autograd.
  static Tensor RowsOf(const Tensor& x) { return x.detach().flatten(0, -2).contiguous(); }
  Tensor Times(const Tensor& a, const Tensor& b) const;

  Tensor AttentionBy(const AttentionPrimitive& forward, const AttentionPrimitive& backward,
                     const Tensor& q, const Tensor& k, const Tensor& v, Weighting weighting) const;

 private:
  Tensor Empty(at::IntArrayRef sizes) const;
  Tensor EmptyFloats(at::IntArrayRef sizes) const;
  Tensor Turn(const Tensor& x, const RotaryTable& table, float direction) const;

  std::unique_ptr<Primitives> primitives_;
};

}  // namespace ablate
