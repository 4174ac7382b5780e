#include "worker/engine/model/layers.h"

#include <ATen/ops/constant_pad_nd.h>

#include "worker/engine/ops/maps.h"

namespace ablate {

GatedMlp::GatedMlp(const MixerSite& site, int64_t width)
    : kernels_(site.kernels),
      gate_up_(site.parameters.AddMatrix(
          {{site.prefix + "gate_proj.weight", width}, {site.prefix + "up_proj.weight", width}},
          site.model.hidden)),
      down_(site.parameters.AddMatrix({{site.prefix + "down_proj.weight", site.model.hidden}},
                                      width)) {}

Tensor GatedMlp::Forward(const Tensor& x) const {
  Tensor gate_up = gate_up_;
  Tensor down = down_;
  if (const int64_t padding = -down.size(1) & (kernels_.alignment() - 1); padding > 0) {
    gate_up = at::constant_pad_nd(gate_up.unflatten(0, {2, -1}), {0, 0, 0, padding}).flatten(0, 1);
    down = at::constant_pad_nd(down, {0, padding});
  }
  return kernels_.FeedForward(x, gate_up, down);
}

AttentionMixer::AttentionMixer(const MixerSite& site, int64_t window)
    : kernels_(site.kernels),
      heads_(site.model.heads),
      kv_heads_(site.model.kv_heads),
      head_dim_(site.model.head_dim()),
      window_(window),
      epsilon_(site.model.norm_epsilon) {
  const auto parts = [&](const std::string& kind) {
    return std::vector<Part>{{site.prefix + "q_proj." + kind, heads_ * head_dim_},
                             {site.prefix + "k_proj." + kind, kv_heads_ * head_dim_},
                             {site.prefix + "v_proj." + kind, kv_heads_ * head_dim_}};
  };
  Parameters& parameters = site.parameters;
  qkv_ = parameters.AddMatrix(parts("weight"), site.model.hidden);
  if (site.model.qk_norm) {
    q_gain_ = parameters.AddVector({{site.prefix + "q_norm.weight", head_dim_}}, Role::kGain);
    k_gain_ = parameters.AddVector({{site.prefix + "k_norm.weight", head_dim_}}, Role::kGain);
  }
  if (site.model.qkv_bias) qkv_bias_ = parameters.AddVector(parts("bias"), Role::kBias);
  output_ = parameters.AddMatrix({{site.prefix + "o_proj.weight", site.model.hidden}},
                                 heads_ * head_dim_);
}

// Some of the heads of Q, K and V together, as [B, L, heads, dh].
Tensor AttentionMixer::ProjectRows(const Tensor& x, int64_t first_head, int64_t heads) const {
  const auto rows = [&](const Tensor& all) {
    if (!all.defined() || all.size(0) == heads * head_dim_) return all;
    return all.narrow(0, first_head * head_dim_, heads * head_dim_);
  };
  return kernels_.Linear(x, rows(qkv_), rows(qkv_bias_)).unflatten(2, {heads, head_dim_});
}

Heads AttentionMixer::Normed(const Tensor& q, const Tensor& k, const Tensor& v) const {
  if (!q_gain_.defined()) return {q, k, v};
  return {kernels_.Norm(q, q_gain_, epsilon_), kernels_.Norm(k, k_gain_, epsilon_), v};
}

Heads AttentionMixer::Project(const Tensor& x) const {
  const auto qkv =
      ProjectRows(x, 0, heads_ + 2 * kv_heads_).split_with_sizes({heads_, kv_heads_, kv_heads_}, 2);
  return Normed(qkv[0], qkv[1], qkv[2]);
}

Heads AttentionMixer::Project(const Tensor& qk_source, const Tensor& v_source) const {
  const auto qk =
      ProjectRows(qk_source, 0, heads_ + kv_heads_).split_with_sizes({heads_, kv_heads_}, 2);
  return Normed(qk[0], qk[1], ProjectRows(v_source, heads_ + kv_heads_, kv_heads_));
}

Heads AttentionMixer::ProjectRotated(const Tensor& x, const RotaryTable& rotary) const {
  if (q_gain_.defined()) return Rotated(Project(x), rotary);
  const auto qkv = kernels_.SplitAndRotate(ProjectRows(x, 0, heads_ + 2 * kv_heads_),
                                           {heads_, kv_heads_, kv_heads_}, rotary);
  return {qkv[0], qkv[1], qkv[2]};
}

Heads AttentionMixer::ProjectRotated(const Tensor& qk_source, const Tensor& v_source,
                                     const RotaryTable& rotary) const {
  if (q_gain_.defined()) return Rotated(Project(qk_source, v_source), rotary);
  const auto qk = kernels_.SplitAndRotate(ProjectRows(qk_source, 0, heads_ + kv_heads_),
                                          {heads_, kv_heads_}, rotary);
  return {qk[0], qk[1], ProjectRows(v_source, heads_ + kv_heads_, kv_heads_)};
}

Tensor AttentionMixer::Output(const Tensor& heads) const {
  return kernels_.Linear(heads.flatten(2), output_, {});
}

Tensor AttentionMixer::Attend(const Heads& heads, const RotaryTable& rotary,
                              Weighting weighting) const {
  return AttendRotated(Rotated(heads, rotary), weighting);
}

Heads AttentionMixer::Rotated(const Heads& heads, const RotaryTable& rotary) const {
  return {kernels_.Rotate(heads.q, rotary), kernels_.Rotate(heads.k, rotary), heads.v};
}

Tensor AttentionMixer::AttendRotated(const Heads& heads, Weighting weighting) const {
  return Output(MixRotated(heads, weighting));
}

Tensor AttentionMixer::AttendCached(const Heads& heads, const RotaryTable& rotary,
                                    MixerCache& cache, Sharing keys) const {
  return Output(MixCached(heads, rotary, cache, keys));
}

Tensor AttentionMixer::MixRotated(const Heads& heads, Weighting weighting) const {
  const auto& [q, k, v] = heads;
  const int64_t batch = v.size(0);
  if (window_ != kNoWindow) {
    TORCH_CHECK(weighting == Weighting::kExponential && q.size(0) == batch,
                "a window needs softmax, and Q and K for each sequence");
    return kernels_.WindowAttention(q, k, v, window_);
  }
  if (q.size(0) == batch) return kernels_.Attention(q, k, v, weighting);

  // The sequences become channels of one: [1, L, KV, B * dh].
  const Tensor joined = v.permute({1, 2, 0, 3}).flatten(2).unsqueeze(0);
  const Tensor out = kernels_.Attention(q, k, joined, weighting);
  return out.squeeze(0).unflatten(2, {batch, head_dim_}).permute({2, 0, 1, 3});
}

Tensor AttentionMixer::MixCached(const Heads& heads, const RotaryTable& rotary, MixerCache& cache,
                                 Sharing keys) const {
  const Heads rotated = Rotated(heads, rotary);
  const Tensor k = cache.AppendWithin(window_, "keys", rotated.k, keys);
  const Tensor v = cache.AppendWithin(window_, "values", rotated.v);
  if (cache.length() == 0) return MixRotated(rotated, Weighting::kExponential);
  const Tensor weights = CausalWeights(Scores(rotated.q, k), Weighting::kExponential, window_);
  return WeightedSums(weights, v).to(kernels_.dtype());
}

AttentionMap AttentionMixer::MapOf(const Heads& heads, const RotaryTable& rotary,
                                   Weighting weighting) const {
  const auto scores = [rotated = Rotated(heads, rotary)](int64_t begin, int64_t end) {
    return Scores(rotated.q.slice(1, begin, end), rotated.k.slice(1, 0, end));
  };
  return {.scores = scores, .weighting = weighting, .window = window_};
}

}  // namespace ablate
