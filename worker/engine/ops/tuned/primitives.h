#pragma once

#include <cstdint>

// What a device must supply for the tuned kernels: loops over plain memory, free of LibTorch and of
// autograd. A void pointer is to numbers of the precision that the primitives were made for. Arrays
// are dense unless they come with strides. Results never depend on the order in which threads run.
namespace ablate {

// [B, L, H, d] with adjacent channels.
struct HeadArray {
  void* data;
  int64_t batch_stride;
  int64_t position_stride;
  int64_t head_stride;
};

struct HeadShape {
  int64_t batch;
  int64_t length;
  int64_t heads;
  int64_t channels;
};

// The rows that share one row of NormBackward::d_gain_parts.
inline constexpr int64_t kNormGroupRows = 32;

struct NormForward {
  int64_t rows;
  int64_t width;
  float epsilon;
  const float* residual;
  const void* update;  // If null, `sum` is not written.
  const float* gain;
  float* sum;
  void* normed;
  float* inverse_rms;  // [rows]
};

struct NormBackward {
  int64_t rows;
  int64_t width;
  const float* sum;
  const float* gain;
  const float* inverse_rms;
  const void* d_normed;
  const float* d_sum;  // May be null.
  float* d_residual;
  float* d_gain_parts;
  void* d_update;  // If not null, d_residual again in the primitives' precision.
};

struct Rotation {
  HeadShape shape;
  HeadArray in;
  const float* cos;
  const float* sin;
  float direction;  // -1 turns back, which is the gradient.
  HeadArray out;    // May be `in`.
};

// The forward pass writes `product`. The backward pass finds the product's gradient there; it puts
// the product back in its place, and replaces `gate_up` by its own gradient.
struct SwiGluPass {
  int64_t rows;
  int64_t width;
  void* gate_up;  // [rows, 2 * width]
  void* product;  // [rows, width]
};

struct CrossEntropyPass {
  int64_t rows;
  int64_t width;
  int64_t row_stride;
  void* logits;
  const int64_t* targets;
  bool wants_gradient;
  float gradient_scale;
  float* log_probabilities;
};

// The forward pass finds out_i = keep_i out_{i-1} + share_i v_i, with keep_i + share_i = 1.
//
// The backward pass goes down from the last position with two sums over the positions j >= i, each
// term faded by the keeps between: later_i of d_out_j, and drift_i of d_out_j · (out_i - out_j).
// With pull_i = later_i · (v_i - out_{i-1}), the score's gradient is share_i (keep_i pull_i +
// drift_i). In this form nothing cancels where one token outweighs all the others.
struct RunningSoftmaxPass {
  HeadShape shape;
  int64_t group;  // The heads that share one of v's.
  const float* scores;
  HeadArray v;
  float* shares;  // [B, L, H]
  float* keeps;   // [B, L, H]
  void* out;
  // For the backward pass.
  const void* d_out;
  float* d_scores;
  void* d_v;  // For each of the H heads.
};

class Primitives {
 public:
  virtual ~Primitives() = default;

  virtual void Norm(const NormForward& pass) const = 0;
  virtual void NormGradient(const NormBackward& pass) const = 0;
  virtual void Rotate(const Rotation& pass) const = 0;
  virtual void SwiGlu(const SwiGluPass& pass) const = 0;
  virtual void SwiGluGradient(const SwiGluPass& pass) const = 0;
  virtual void CrossEntropy(const CrossEntropyPass& pass) const = 0;
  virtual void RunningSoftmax(const RunningSoftmaxPass& pass) const = 0;
  virtual void RunningSoftmaxGradient(const RunningSoftmaxPass& pass) const = 0;
};

// Causal attention, where a device has its own.
struct AttentionPass {
  HeadShape shape;  // Of q.
  int64_t value_channels;
  int64_t group;  // The heads that share one of k's and v's.
  bool taylor;
  HeadArray q;
  HeadArray k;
  HeadArray v;
  void* out;
  float* normalizers;  // [B, H, L]: a row's sum of weights, as a logarithm for softmax.
  // For the backward pass. d_k and d_v are for each of the H heads.
  void* d_out;
  void* d_q;
  void* d_k;
  void* d_v;
  float* row_scratch;  // [B, H, L]
  // For a CPU's softmax: if above 0, a position sees only so many, its own included.
  int64_t window;
};

}  // namespace ablate
