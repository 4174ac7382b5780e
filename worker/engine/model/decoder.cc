#include "worker/engine/model/decoder.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <format>

#include "common/base/error.h"
#include "common/core/stored_weights.h"
#include "worker/engine/model/rotary.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/vocabulary.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {

Decoder::Decoder(ModelConfig config, const Kernels& kernels, Memory memory)
    : config_(std::move(config)), kernels_(kernels), parameters_(kernels.device()) {
  const auto add_table = [&](const char* name) {
    return parameters_.AddMatrix({{name, config_.vocabulary}}, config_.hidden);
  };
  const auto add_gain = [&](const std::string& name) {
    return parameters_.AddVector({{name + ".weight", config_.hidden}}, Role::kGain);
  };
  // The tables come first, so that the layers' gradients can be reduced without waiting for them.
  embedding_ = add_table(kEmbeddingTensor);
  head_ = config_.tie_embeddings ? embedding_ : add_table(kHeadTensor);
  for (int64_t layer = 0; layer < config_.layers(); ++layer) {
    const std::string prefix = std::format("model.layers.{}.", layer);
    layers_.push_back({add_gain(prefix + "input_layernorm"),
                       MakeMixer({config_, kernels, parameters_, MixerPrefix(layer), layer}),
                       add_gain(prefix + "post_attention_layernorm"),
                       GatedMlp({config_, kernels, parameters_, prefix + "mlp."}, config_.ffn)});
  }
  final_gain_ = add_gain("model.norm");
  if (memory == Memory::kAllocated) parameters_.Allocate();

  const auto options = at::device(kernels.device());
  for (size_t layer = layers_.size(); layer-- > 0;) {
    const FixedStream kind = VariantNamed(config_.layer_mixers[layer]).fixed_stream;
    if (kind == FixedStream::kNone || std::ranges::count(streams_, kind, &Stream::kind) > 0)
      continue;
    streams_.push_back(
        {kind, layer,
         kind == FixedStream::kText
             ? at::zeros({config_.context}, options.dtype(at::kLong))
             : at::zeros({config_.context, config_.hidden}, options.dtype(at::kFloat))});
  }
}

void Decoder::Initialize(uint64_t seed, std::span<const int64_t> fixed_tokens) {
  parameters_.Initialize(seed);
  for (const Stream& stream : streams_) {
    stream.start.copy_(
        stream.kind == FixedStream::kText
            ? at::tensor(at::IntArrayRef(fixed_tokens.data(), fixed_tokens.size()))
            : InitialMatrix(seed, kFixedEmbeddingsTensor, config_.context, config_.hidden));
  }
}

NamedTensors Decoder::Tensors() const {
  NamedTensors tensors;
  const Tensor& values = parameters_.values();
  for (const Parameter& parameter : parameters_.all()) {
    tensors.merge(Parameters::PartsOf(
        parameter, values.defined() ? Parameters::ViewOf(parameter, values) : parameter.tensor));
  }
  tensors.insert(parameters_.constants().begin(), parameters_.constants().end());
  for (const Stream& stream : streams_)
    tensors[stream.kind == FixedStream::kText ? kFixedTokensTensor : kFixedEmbeddingsTensor] =
        stream.start;
  return tensors;
}

ModelOutline Decoder::Outline() const {
  ModelOutline outline;
  for (const auto& [name, tensor] : Tensors()) {
    outline[name] = {tensor.sizes().vec(), tensor.is_floating_point(),
                     parameters_.constants().contains(name)};
  }
  return outline;
}

Tensor Decoder::WithStreams(std::vector<Tensor> sequences, int64_t length) const {
  for (const Stream& stream : streams_) {
    if (length > config_.context) {
      throw BadInput(std::format("an input of {} tokens is longer than the fixed stream of {}",
                                 length, config_.context));
    }
    const Tensor start = stream.start.narrow(0, 0, length).unsqueeze(0);
    sequences.push_back(stream.kind == FixedStream::kText ? Embed(embedding_, start) : start);
  }
  return sequences.size() == 1 ? sequences[0] : at::cat(sequences);
}

Tensor Decoder::MixWithStreams(int64_t batch, size_t layer, MixerInput& input,
                               Tensor& residual) const {
  const FixedStream kind = VariantNamed(config_.layer_mixers[layer]).fixed_stream;
  if (const auto stream = std::ranges::find(streams_, kind, &Stream::kind);
      stream != streams_.end()) {
    const int64_t row = batch + (stream - streams_.begin());
    input.fixed = input.x.narrow(0, row, 1);
    if (layer == stream->last_reader && row > 0) {
      input.x = input.x.narrow(0, 0, row);
      residual = residual.narrow(0, 0, row);
    }
  }
  return layers_[layer].mixer->Forward(input);
}

RotaryTable Decoder::Rotary(int64_t length) {
  if (!rotary_.cos.defined() || rotary_.cos.size(0) < length) {
    rotary_ = MakeRotaryTable(config_, length, kernels_.device());
  }
  return {rotary_.cos.narrow(0, 0, length), rotary_.sin.narrow(0, 0, length)};
}

Tensor Decoder::Pass(const Tensor& embeddings, const RotaryTable& rotary, Layers layers, size_t end,
                     const MixInto& mix, bool recompute) const {
  const double epsilon = config_.norm_epsilon;
  Tensor residual = embeddings;
  // Each update is added by the norm that follows it, which saves a pass over the residual.
  Tensor update;
  for (size_t index = 0; index < end; ++index) {
    if (layers == Layers::kSkipVariants && config_.layer_mixers[index] != kStandardVariant)
      continue;
    // With recomputation it runs again after this call has returned, so it holds copies.
    const auto run = [=, this](const std::vector<Tensor>& in) -> std::vector<Tensor> {
      const Layer& layer = layers_[index];
      NormedSum step = kernels_.AddAndNorm(in[1], in[2], layer.mixer_gain, epsilon);
      MixerInput input{step.normed, rotary};
      input.embeddings = [&] {
        const int64_t rows = input.x.size(0);  // Fewer once a stream has ended.
        return kernels_.Norm(rows < in[0].size(0) ? in[0].narrow(0, 0, rows) : in[0],
                             layer.mixer_gain, epsilon);
      };
      const Tensor mixed = mix(index, input, step.sum);
      step = kernels_.AddAndNorm(step.sum, mixed, layer.mlp_gain, epsilon);
      const Tensor next_update = layer.mlp.Forward(step.normed);
      NoteWork();
      return {step.sum, next_update};
    };
    const std::vector<Tensor> in = {embeddings, residual, update};
    const std::vector<Tensor> out = recompute ? Recomputed(run, in) : run(in);
    residual = out[0];
    update = out[1];
  }
  return kernels_.AddAndNorm(residual, update, final_gain_, epsilon).normed;
}

Tensor Decoder::Hidden(const Tensor& ids, Layers layers) {
  const RotaryTable rotary = Rotary(ids.size(1));
  const Tensor embeddings = Embed(embedding_, ids);
  return Pass(layers == Layers::kAll ? WithStreams({embeddings}, ids.size(1)) : embeddings, rotary,
              layers, layers_.size(), std::bind_front(&Decoder::MixWithStreams, this, ids.size(0)),
              recompute_);
}

Tensor Decoder::HiddenBy(const Mix& mix, const Tensor& ids, const RotaryTable& rotary,
                         Layers layers) const {
  return Pass(Embed(embedding_, ids), rotary, layers, layers_.size(),
              [&](size_t layer, MixerInput& input, Tensor& /*residual*/) {
                return mix(layer, *layers_[layer].mixer, input);
              });
}

std::vector<Tensor> Decoder::FixedInputs(int64_t length) {
  std::vector<Tensor> inputs(layers_.size());
  if (streams_.empty()) return inputs;
  Pass(WithStreams({}, length), Rotary(length), Layers::kAll, streams_.front().last_reader + 1,
       [&](size_t layer, MixerInput& input, Tensor& residual) {
         Tensor mixed = MixWithStreams(0, layer, input, residual);
         inputs[layer] = input.fixed;
         return mixed;
       });
  return inputs;
}

Tensor Decoder::Logits(const Tensor& hidden) const {
  const at::NoGradGuard no_gradients;
  return kernels_.Linear(hidden, head_, {});
}

Tensor Decoder::HiddenAtTargets(const Batch& batch, Layers layers) {
  const Tensor hidden = Hidden(batch.ids, layers).flatten(0, 1);
  // As an embedding and not by indexing, so that a graph captures only what it does for Embed.
  return batch.places.defined() ? at::embedding(hidden, batch.places.flatten()) : hidden;
}

Tensor Decoder::Score(const Batch& batch, Layers layers, std::optional<float> gradient_scale) {
  const at::AutoGradMode mode(gradient_scale.has_value());
  if (gradient_scale) parameters_.Gradients();
  const Tensor hidden = HiddenAtTargets(batch, layers);
  return ScoreTargets(kernels_, hidden, head_, batch.targets.flatten(), gradient_scale)
      .view(batch.targets.sizes());
}

Tensor Decoder::Likeliest(const Batch& batch, Layers layers) {
  const at::NoGradGuard no_gradients;
  return LikeliestIds(kernels_, HiddenAtTargets(batch, layers), head_).view(batch.targets.sizes());
}

}  // namespace ablate
