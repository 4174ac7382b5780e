#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "worker/engine/model/mixer.h"

// Building blocks of the mixers whose memory is a matrix for each head.
namespace ablate {

// Of the norm that follows a recurrence.
inline constexpr double kRecurrentNormEpsilon = 1e-5;

// A base for mixers that are written once, for both the full pass and decoding.
class RecurrentMixer : public Mixer {
 public:
  explicit RecurrentMixer(const MixerSite& site) : kernels_(site.kernels) {}

  Tensor Forward(const MixerInput& input) const final { return Mix(input.x, nullptr); }
  Tensor Step(const MixerInput& input, MixerCache& cache) const final {
    return Mix(input.x, &cache);
  }

 protected:
  // `cache` is null in a full pass.
  virtual Tensor Mix(const Tensor& x, MixerCache* cache) const = 0;

  const Kernels& kernels() const { return kernels_; }
  // One product without a bias, of which the results start with parts of these widths.
  std::vector<Tensor> Project(const Tensor& x, const Tensor& weight,
                              std::vector<int64_t> widths) const;
  Tensor Recur(const RecurrenceInput& in, MixerCache* cache) const;

 private:
  const Kernels& kernels_;
};

// Over the last four positions, with SiLU. Its tensors are conv1d.weight and conv1d.bias.
class ConvolutionBlock {
 public:
  ConvolutionBlock(const MixerSite& site, int64_t channels, bool has_bias);
  // Of x [B, L, channels].
  Tensor Forward(const Tensor& x, MixerCache* cache) const;

 private:
  const Kernels& kernels_;
  Tensor weight_;
  Tensor bias_;
};

// Mamba-2's decay: a rate for each head, times a step that depends on the input. Its tensors are
// A_log and dt_bias.
class SteppedDecay {
 public:
  // The rates start between `least_rate` and 16.
  SteppedDecay(const MixerSite& site, int64_t heads, double least_rate);
  // From a projection [B, L, H], as float32.
  Tensor Steps(const Tensor& x) const;
  // [B, L, H, 1]
  Tensor LogDecay(const Tensor& steps) const;

 private:
  Tensor log_rates_;
  Tensor step_bias_;
};

// Each head's norm, times SiLU of a gate, and the projection. Its tensors are o_norm.weight and
// o_proj.weight.
class GatedOutput {
 public:
  GatedOutput(const MixerSite& site, int64_t head_size);
  // heads [B, L, H, V] and gate [B, L, H * V] to [B, L, D].
  Tensor Forward(const Tensor& heads, const Tensor& gate) const;

 private:
  const Kernels& kernels_;
  Tensor gain_;
  Tensor weight_;
};

}  // namespace ablate
