#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ablate/run_spec.h"
#include "ablate/variants.h"
#include "worker/engine/model/layers.h"

namespace ablate {

// Skip leaves the variant layers out whole, feed-forward part included.
enum class Layers { kAll, kSkipVariants };

// A Qwen2 decoder (Qwen3 with qk_norm) with a mixer of choice in each layer.
class Decoder {
 public:
  // Its tensors are zeros until they are initialised or loaded. `kernels` must outlive it.
  Decoder(ModelConfig config, const Kernels& kernels);

  // `fixed_tokens` has `context` ids if the model's fixed stream starts from text.
  void Initialize(uint64_t seed, std::span<const int64_t> fixed_tokens);

  const ModelConfig& config() const { return config_; }
  const Kernels& kernels() const { return kernels_; }
  Parameters& parameters() { return parameters_; }

  // From now on a pass keeps only each layer's input, and its backward pass runs the layer again.
  void Recompute() { recompute_ = true; }

  // Views of all that the model folder holds: the parameters, and the fixed stream's start.
  NamedTensors Tensors() const;

  // ids [B, L] to the input of the head, [B, L, D].
  Tensor Hidden(const Tensor& ids, Layers layers);

  // The log-probabilities [B, L] of the next tokens in windows [B, L + 1]. With a `gradient_scale`
  // it also adds the gradient of that multiple of their negated sum to the parameters' gradients.
  Tensor Score(const Tensor& windows, Layers layers, std::optional<float> gradient_scale);

  // The parts that Inference (model/inference.h) makes its passes of.

  // Stands in for each mixer's Forward. The input comes without the fixed stream.
  using Mix = std::function<Tensor(size_t layer, const Mixer& mixer, MixerInput& input)>;
  Tensor HiddenBy(const Mix& mix, const Tensor& ids, const RotaryTable& rotary,
                  Layers layers) const;
  // For each layer, MixerInput::fixed over `length` positions; undefined where there is none.
  std::vector<Tensor> FixedInputs(int64_t length);
  RotaryTable Rotary(int64_t length);
  // [N, D] to [N, V], without gradients.
  Tensor Logits(const Tensor& hidden) const;

 private:
  struct Layer {
    Tensor mixer_gain;
    std::unique_ptr<Mixer> mixer;
    Tensor mlp_gain;
    GatedMlp mlp;
  };

  // Runs a layer's mixer. It may drop sequences from the residual, if it does from its result.
  using MixInto = std::function<Tensor(size_t layer, MixerInput& input, Tensor& residual)>;
  // Through the layers before `end`, and the last norm.
  Tensor Pass(Tensor residual, const Tensor& embeddings, const RotaryTable& rotary, Layers layers,
              size_t end, const MixInto& mix, bool recompute = false) const;

  bool IsVariant(size_t layer) const { return config_.layer_mixers[layer] != kStandardVariant; }
  // The first layer from which on none needs the fixed stream.
  size_t FixedStreamEnd() const;
  Tensor FixedStart(int64_t length) const;

  ModelConfig config_;
  const Kernels& kernels_;
  Parameters parameters_;
  Tensor embedding_;
  Tensor head_;
  std::vector<Layer> layers_;
  Tensor final_gain_;
  FixedStream fixed_stream_;
  Tensor fixed_start_;  // Embeddings [context, D] or ids [context].
  RotaryTable rotary_;
  bool recompute_ = false;
};

}  // namespace ablate
