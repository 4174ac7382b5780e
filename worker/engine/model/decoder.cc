#include "worker/engine/model/decoder.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <format>

#include "common/base/error.h"
#include "worker/engine/model/rotary.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/vocabulary.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

constexpr const char* kFixedEmbeddings = "model.fixed_embeddings";
constexpr const char* kFixedTokens = "model.fixed_tokens";

}  // namespace

Decoder::Decoder(ModelConfig config, const Kernels& kernels)
    : config_(std::move(config)),
      kernels_(kernels),
      parameters_(kernels.device()),
      fixed_stream_(FixedStreamOf(config_)) {
  const auto add_table = [&](const char* name) {
    return parameters_.AddMatrix({{name, config_.vocabulary}}, config_.hidden);
  };
  const auto add_gain = [&](const std::string& name) {
    return parameters_.AddVector({{name + ".weight", config_.hidden}}, Role::kGain);
  };
  // The tables come first, so that the layers' gradients can be reduced without waiting for them.
  embedding_ = add_table("model.embed_tokens.weight");
  head_ = config_.tie_embeddings ? embedding_ : add_table("lm_head.weight");
  for (const std::string& variant : config_.layer_mixers) {
    const std::string prefix = std::format("model.layers.{}.", layers_.size());
    const MixerSite site{config_, kernels, parameters_, prefix + "self_attn.", std::ssize(layers_)};
    layers_.push_back({add_gain(prefix + "input_layernorm"), MakeMixer(variant, site),
                       add_gain(prefix + "post_attention_layernorm"),
                       GatedMlp({config_, kernels, parameters_, prefix + "mlp."}, config_.ffn)});
  }
  final_gain_ = add_gain("model.norm");
  parameters_.Allocate();

  const auto options = at::device(kernels.device());
  if (fixed_stream_ == FixedStream::kRandomEmbeddings) {
    fixed_start_ = at::zeros({config_.context, config_.hidden}, options.dtype(at::kFloat));
  } else if (fixed_stream_ == FixedStream::kText) {
    fixed_start_ = at::zeros({config_.context}, options.dtype(at::kLong));
  }
}

void Decoder::Initialize(uint64_t seed, std::span<const int64_t> fixed_tokens) {
  parameters_.Initialize(seed);
  if (fixed_stream_ == FixedStream::kRandomEmbeddings) {
    fixed_start_.copy_(InitialMatrix(seed, kFixedEmbeddings, config_.context, config_.hidden));
  } else if (fixed_stream_ == FixedStream::kText) {
    fixed_start_.copy_(at::tensor(at::IntArrayRef(fixed_tokens.data(), fixed_tokens.size())));
  }
}

NamedTensors Decoder::Tensors() const {
  NamedTensors tensors = parameters_.Named(parameters_.values());
  tensors.insert(parameters_.constants().begin(), parameters_.constants().end());
  if (fixed_start_.defined()) {
    tensors[fixed_stream_ == FixedStream::kText ? kFixedTokens : kFixedEmbeddings] = fixed_start_;
  }
  return tensors;
}

size_t Decoder::FixedStreamEnd() const {
  size_t end = fixed_start_.defined() ? layers_.size() : 0;
  while (end > 0 && !IsVariant(end - 1)) --end;
  return end;
}

Tensor Decoder::FixedStart(int64_t length) const {
  if (length > config_.context) {
    throw BadInput(std::format("an input of {} tokens is longer than the fixed stream of {}",
                               length, config_.context));
  }
  const Tensor start = fixed_start_.narrow(0, 0, length).unsqueeze(0);
  return fixed_stream_ == FixedStream::kText ? Embed(embedding_, start) : start;
}

RotaryTable Decoder::Rotary(int64_t length) {
  if (!rotary_.cos.defined() || rotary_.cos.size(0) < length) {
    rotary_ = MakeRotaryTable(config_, length, kernels_.device());
  }
  return {rotary_.cos.narrow(0, 0, length), rotary_.sin.narrow(0, 0, length)};
}

Tensor Decoder::Pass(Tensor residual, const Tensor& embeddings, const RotaryTable& rotary,
                     Layers layers, size_t end, const MixInto& mix, bool recompute) const {
  const double epsilon = config_.norm_epsilon;
  // Each update is added by the norm that follows it, which saves a pass over the residual.
  Tensor update;
  for (size_t index = 0; index < end; ++index) {
    if (IsVariant(index) && layers == Layers::kSkipVariants) continue;
    // With recomputation it runs again after this call has returned, so it holds copies.
    const auto run = [=, this](const std::vector<Tensor>& in) -> std::vector<Tensor> {
      const Layer& layer = layers_[index];
      NormedSum step = kernels_.AddAndNorm(in[1], in[2], layer.mixer_gain, epsilon);
      MixerInput input{step.normed, rotary,
                       [&] { return kernels_.Norm(in[0], layer.mixer_gain, epsilon); }};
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
  const int64_t batch = ids.size(0);
  const RotaryTable rotary = Rotary(ids.size(1));
  const Tensor embeddings = Embed(embedding_, ids);
  // The fixed stream is one more sequence of the batch, as long as a layer ahead needs it.
  const size_t fixed_end = layers == Layers::kAll ? FixedStreamEnd() : 0;
  const auto mix = [=, this](size_t layer, MixerInput& input, Tensor& residual) {
    if (layer < fixed_end && IsVariant(layer)) input.fixed = input.x.narrow(0, batch, 1);
    if (layer + 1 == fixed_end) {
      input.x = input.x.narrow(0, 0, batch);
      residual = residual.narrow(0, 0, batch);
    }
    return layers_[layer].mixer->Forward(input);
  };
  return Pass(fixed_end > 0 ? at::cat({embeddings, FixedStart(ids.size(1))}) : embeddings,
              embeddings, rotary, layers, layers_.size(), mix, recompute_);
}

Tensor Decoder::HiddenBy(const Mix& mix, const Tensor& ids, const RotaryTable& rotary,
                         Layers layers) const {
  const Tensor embeddings = Embed(embedding_, ids);
  return Pass(embeddings, embeddings, rotary, layers, layers_.size(),
              [&](size_t layer, MixerInput& input, Tensor& /*residual*/) {
                return mix(layer, *layers_[layer].mixer, input);
              });
}

std::vector<Tensor> Decoder::FixedInputs(int64_t length) {
  std::vector<Tensor> inputs(layers_.size());
  if (FixedStreamEnd() == 0) return inputs;
  const Tensor start = FixedStart(length);
  Pass(start, start, Rotary(length), Layers::kAll, FixedStreamEnd(),
       [&](size_t layer, MixerInput& input, Tensor& /*residual*/) {
         if (IsVariant(layer)) inputs[layer] = input.fixed = input.x;
         return layers_[layer].mixer->Forward(input);
       });
  return inputs;
}

Tensor Decoder::Logits(const Tensor& hidden) const {
  const at::NoGradGuard no_gradients;
  return kernels_.Linear(hidden, head_, {});
}

Tensor Decoder::Score(const Tensor& windows, Layers layers, std::optional<float> gradient_scale) {
  const at::AutoGradMode mode(gradient_scale.has_value());
  if (gradient_scale) parameters_.Gradients();
  const int64_t length = windows.size(1) - 1;
  const Tensor hidden = Hidden(windows.narrow(1, 0, length), layers).flatten(0, 1);
  const Tensor targets = windows.narrow(1, 1, length).flatten();
  return ScoreTargets(kernels_, hidden, head_, targets, gradient_scale).view({-1, length});
}

}  // namespace ablate
