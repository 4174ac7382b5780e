#pragma once

#include <string>

#include "worker/engine/model/mixer.h"

// Building blocks that the decoder and the variants share.
namespace ablate {

// Down(SiLU(Gate(x)) * Up(x)), without biases.
class GatedMlp {
 public:
  GatedMlp(const MixerSite& site, int64_t width);
  Tensor Forward(const Tensor& x) const;

 private:
  const Kernels& kernels_;
  Tensor gate_up_;
  Tensor down_;
};

struct Heads {
  Tensor q;  // [B, L, H, dh]
  Tensor k;  // [B, L, KV, dh]
  Tensor v;  // [B, L, KV, dh]
};

// A base for mixers that have the parameters of standard attention: Q, K and V with their biases
// and norms, and the output projection.
class AttentionMixer : public Mixer {
 public:
  // With a window, softmax attention sees only so many positions, and caches no more.
  explicit AttentionMixer(const MixerSite& site, int64_t window = kNoWindow);

 protected:
  const Kernels& kernels() const { return kernels_; }

  Heads Project(const Tensor& x) const;
  // With Q and K from another source, which may be one sequence for the whole batch.
  Heads Project(const Tensor& qk_source, const Tensor& v_source) const;
  // Rotated(Project(...)), with fewer copies on a GPU.
  Heads ProjectRotated(const Tensor& x, const RotaryTable& rotary) const;
  Heads ProjectRotated(const Tensor& qk_source, const Tensor& v_source,
                       const RotaryTable& rotary) const;
  // [B, L, H, dh] to [B, L, D].
  Tensor Output(const Tensor& heads) const;

  // Rotary positions, causal attention and Output. Where Q and K are one sequence, each head's map
  // is computed once for all the sequences of V.
  Tensor Attend(const Heads& heads, const RotaryTable& rotary, Weighting weighting) const;
  // The two halves of Attend.
  Heads Rotated(const Heads& heads, const RotaryTable& rotary) const;
  Tensor AttendRotated(const Heads& heads, Weighting weighting) const;

  // Attend with softmax for a Step: it caches the keys and the values.
  Tensor AttendCached(const Heads& heads, const RotaryTable& rotary, MixerCache& cache,
                      Sharing keys = Sharing::kNone) const;
  // AttendRotated and AttendCached before their Output: [B, L, H, dh].
  Tensor MixRotated(const Heads& heads, Weighting weighting) const;
  Tensor MixCached(const Heads& heads, const RotaryTable& rotary, MixerCache& cache,
                   Sharing keys = Sharing::kNone) const;
  // The map that Attend applies.
  AttentionMap MapOf(const Heads& heads, const RotaryTable& rotary, Weighting weighting) const;

 private:
  Tensor ProjectRows(const Tensor& x, int64_t first_head, int64_t heads) const;
  Heads Normed(const Tensor& q, const Tensor& k, const Tensor& v) const;

  const Kernels& kernels_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t head_dim_;
  int64_t window_;
  double epsilon_;
  Tensor qkv_;
  Tensor qkv_bias_;
  Tensor q_gain_;
  Tensor k_gain_;
  Tensor output_;
};

}  // namespace ablate
