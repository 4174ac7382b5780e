#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace ablate {

using at::Tensor;

// How attention turns a score s into a weight, before the weights of a row are made to sum to 1.
enum class Weighting {
  kExponential,  // exp(s): softmax.
  kTaylor,       // 1 + s + s²/2.
};

// How many positions attention sees, its own included, where it has no window.
inline constexpr int64_t kNoWindow = std::numeric_limits<int32_t>::max();

enum class Gating { kSigmoid, kSilu };

// Each head has a float32 state S [K, V]. At each position, S decays, gains k uᵀ, and gives Sᵀ q.
struct RecurrenceInput {
  Tensor q;  // [B, L, H or 1, K]
  Tensor k;  // As q.
  Tensor v;  // [B, L, H, V]
  // Float32 [B, L, H, K or 1], at most 0: of each of the state's rows, or of all.
  Tensor log_decay;
  Tensor strength;  // Float32 [B, L, H], or undefined for 1.
  // u is strength · v, or by the delta rule strength · (v - Sᵀ k), which needs a strength.
  bool delta_rule = false;
};

// cos and sin of each position's angles: float32 [L, dh/2].
struct RotaryTable {
  Tensor cos;
  Tensor sin;
};

struct NormedSum {
  Tensor sum;
  Tensor normed;
};

// The operations that a model is made of, for one device and precision.
//
// This class is their portable form, in LibTorch operations. A subclass overrides those that it has
// a tuned form of. Parameters and the residual stream are float32; other activations are dtype().
// All is differentiable unless it says otherwise.
class Kernels {
 public:
  Kernels(at::Device device, at::ScalarType dtype) : device_(device), dtype_(dtype) {}
  virtual ~Kernels() = default;

  virtual std::string_view name() const { return "portable"; }
  at::Device device() const { return device_; }
  at::ScalarType dtype() const { return dtype_; }

  // The multiple that a matrix's sizes should be padded to, for the device's fast products.
  virtual int64_t alignment() const { return device_.is_cuda() ? kGpuAlignment : 1; }
  static constexpr int64_t kGpuAlignment = 64;

  // x [..., in] times weight [out, in] transposed, plus bias [out] if that is defined.
  virtual Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) const;

  // residual + update, and its RMSNorm over the last dimension. `update` may be undefined.
  virtual NormedSum AddAndNorm(const Tensor& residual, const Tensor& update, const Tensor& gain,
                               double epsilon) const;
  Tensor Norm(const Tensor& x, const Tensor& gain, double epsilon) const;

  // Rotary positions on x [B, L, H, dh], pairing channel i with i + dh/2.
  virtual Tensor Rotate(const Tensor& x, const RotaryTable& table) const;

  // Splits a projection [B, L, all heads, dh] into Q, K and perhaps V, with these numbers of heads,
  // and rotates Q and K. It may overwrite the projection.
  virtual std::vector<Tensor> SplitAndRotate(const Tensor& projection, at::IntArrayRef heads,
                                             const RotaryTable& table) const;

  // Down(SiLU(Gate(x)) * Up(x)) for x [..., D], with the weights gate_up [2F, D] and down [D, F].
  virtual Tensor FeedForward(const Tensor& x, const Tensor& gate_up, const Tensor& down) const;

  // Causal attention of q [B, L, H, dh], k [B, L, KV, dh] and v [B, L, KV, dv], to [B, L, H, dv].
  // It keeps no L × L matrix.
  virtual Tensor Attention(const Tensor& q, const Tensor& k, const Tensor& v,
                           Weighting weighting) const;

  // Softmax attention in which a position sees the last `window`, with dv = dh. Linear in L.
  virtual Tensor WindowAttention(const Tensor& q, const Tensor& k, const Tensor& v,
                                 int64_t window) const;

  // To [B, L, H, V]. Linear in L, and exact for decays of any size. The state starts as zeros if
  // `state` is undefined. Else it is carried on in that [B, H, K, V], and is not differentiable.
  virtual Tensor Recurrence(const RecurrenceInput& in, const Tensor& state) const;

  // SiLU of a causal convolution of each channel of x [B, L, C], with weight [C, 1, taps], plus
  // bias [C] if that is defined.
  virtual Tensor ShortConvolution(const Tensor& x, const Tensor& weight, const Tensor& bias) const;

  // x times a function of gate [B, L, C], in the gate's shape. x may have its channels by heads.
  virtual Tensor Gate(const Tensor& x, const Tensor& gate, Gating gating) const;

  // SiLU(q) · k / √dh for q [B, L, H, dh] and k [B, L, KV, dh]. The result [B, L, H] is float32,
  // since it reaches the thousands, where bf16 would round it by more than 1.
  virtual Tensor TokenScores(const Tensor& q, const Tensor& k) const;

  // At each position, the mean of v [B, L, KV, dv] so far under the softmax of the float32 scores
  // [B, L, H] so far, as [B, L, H, dv]. Linear in L, and exact for scores of any size.
  virtual Tensor RunningSoftmax(const Tensor& scores, const Tensor& v) const;

  // Not differentiable: out = a b, or out += a b, for matrices of dtype(). `out` may also be
  // float32.
  virtual void Multiply(const Tensor& a, const Tensor& b, Tensor& out, bool accumulate) const;

  // Not differentiable: the float32 log-probability of each row's target under logits [N, V]. With
  // a `gradient_scale`, the logits become the gradient of that multiple of the summed loss; without
  // one they may be overwritten.
  virtual Tensor CrossEntropy(Tensor& logits, const Tensor& targets,
                              std::optional<float> gradient_scale) const;

 private:
  at::Device device_;
  at::ScalarType dtype_;
};

}  // namespace ablate
