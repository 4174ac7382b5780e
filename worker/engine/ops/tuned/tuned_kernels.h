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
  Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) const override;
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
  // In float32 whatever dtype() is, for a weight's gradient.
  Tensor FloatProduct(const Tensor& a, const Tensor& b) const;

  // Outside autograd: rows [N, in] times weight [out, in] transposed, plus any bias, all in
  // dtype().
  virtual Tensor Affine(const Tensor& rows, const Tensor& weight, const Tensor& bias) const;
  // Outside autograd: writes x, rotated, to `out`, which may be x.
  void Turn(const Tensor& x, const RotaryTable& table, float direction, const Tensor& out) const;

  // In the precision of q.
  Tensor AttentionBy(const AttentionPrimitive& forward, const AttentionPrimitive& backward,
                     const Tensor& q, const Tensor& k, const Tensor& v, Weighting weighting) const;

  Tensor Empty(at::IntArrayRef sizes) const;
  Tensor EmptyFloats(at::IntArrayRef sizes) const;

 private:
  std::unique_ptr<Primitives> primitives_;
};

}  // namespace ablate
