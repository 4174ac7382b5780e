#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ablate/run_spec.h"
#include "ablate/variants.h"
#include "common/core/initial_weights.h"
#include "worker/engine/model/batch.h"
#include "worker/engine/model/layers.h"

namespace ablate {

// Skip leaves the variant layers out whole, feed-forward part included.
enum class Layers { kAll, kSkipVariants };

// A Qwen2 decoder (Qwen3 with qk_norm) with a mixer of choice in each layer.
class Decoder {
 public:
  // With kNone its parameters have shapes but no values, so that it serves only for Outline.
  enum class Memory { kAllocated, kNone };

  // Its tensors are zeros until they are initialised or loaded. `kernels` must outlive it.
  Decoder(ModelConfig config, const Kernels& kernels, Memory memory = Memory::kAllocated);

  // `fixed_tokens` has `context` ids if a fixed stream of the model starts from text.
  void Initialize(uint64_t seed, std::span<const int64_t> fixed_tokens);

  const ModelConfig& config() const { return config_; }
  const Kernels& kernels() const { return kernels_; }
  Parameters& parameters() { return parameters_; }

  // From now on a pass keeps only each layer's input, and its backward pass runs the layer again.
  void Recompute() { recompute_ = true; }

  // Views of all that the model folder holds: the parameters, and the fixed streams' starts.
  NamedTensors Tensors() const;
  ModelOutline Outline() const;

  // ids [B, L] to the input of the head, [B, L, D].
  Tensor Hidden(const Tensor& ids, Layers layers);

  // The log-probabilities [B, T] of the batch's targets. With a `gradient_scale` it also adds the
  // gradient of that multiple of their negated sum to the parameters' gradients.
  Tensor Score(const Batch& batch, Layers layers, std::optional<float> gradient_scale);
  Tensor Score(const Tensor& windows, Layers layers, std::optional<float> gradient_scale) {
    return Score(Batch::OfWindows(windows), layers, gradient_scale);
  }
  // The ids [B, T] with the highest logit where the targets are due.
  Tensor Likeliest(const Batch& batch, Layers layers);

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

  // A fixed stream passes the layers as one more sequence of the batch, while one ahead reads it.
  struct Stream {
    FixedStream kind;
    size_t last_reader;
    Tensor start;  // Embeddings [context, D] or ids [context].
  };

  // Runs a layer's mixer. It may drop sequences from the residual, if it does from its result.
  using MixInto = std::function<Tensor(size_t layer, MixerInput& input, Tensor& residual)>;
  // Through the layers before `end`, and the last norm.
  Tensor Pass(const Tensor& embeddings, const RotaryTable& rotary, Layers layers, size_t end,
              const MixInto& mix, bool recompute = false) const;

  // The rows of Hidden that have a target, [B × T, D].
  Tensor HiddenAtTargets(const Batch& batch, Layers layers);

  // Joins the `sequences`, which are embeddings [B, L, D], and after them each stream's start.
  Tensor WithStreams(std::vector<Tensor> sequences, int64_t length) const;
  // A MixInto for `batch` such sequences.
  Tensor MixWithStreams(int64_t batch, size_t layer, MixerInput& input, Tensor& residual) const;

  ModelConfig config_;
  const Kernels& kernels_;
  Parameters parameters_;
  Tensor embedding_;
  Tensor head_;
  std::vector<Layer> layers_;
  Tensor final_gain_;
  std::vector<Stream> streams_;  // Each ends before the one in front of it.
  RotaryTable rotary_;
  bool recompute_ = false;
};

}  // namespace ablate
