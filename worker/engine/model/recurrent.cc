#include "worker/engine/model/recurrent.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <functional>

#include "worker/engine/runtime/random.h"

namespace ablate {
namespace {

constexpr int64_t kConvolutionTaps = 4;

// A parameter whose numbers start as `value` of uniform draws from (0, 1), which depend on the seed
// and the name alone. As everywhere, a vector has no weight decay.
Tensor AddDrawn(const MixerSite& site, const std::string& name, at::IntArrayRef sizes,
                const std::function<double(double)>& value) {
  Tensor leaf = at::zeros(sizes, at::device(site.kernels.device()).dtype(at::kFloat));
  leaf.set_requires_grad(true);
  site.parameters.Adopt(site.prefix + name, leaf, Role::kOwn, /*decays=*/sizes.size() > 1);
  site.parameters.AddInitializer([leaf, value, purpose = site.prefix + name](uint64_t seed) {
    const uint64_t key = RandomKey(seed, purpose);
    std::vector<double> values(leaf.numel());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = value((static_cast<double>(RandomBits(key, i) >> 32) + 0.5) * 0x1p-32);
    leaf.detach().copy_(at::tensor(values).view(leaf.sizes()));
  });
  return leaf;
}

}  // namespace

std::vector<Tensor> RecurrentMixer::Project(const Tensor& x, const Tensor& weight,
                                            std::vector<int64_t> widths) const {
  const int64_t padding = -weight.size(0) & (kernels_.alignment() - 1);
  if (padding > 0) widths.push_back(padding);
  const Tensor padded = padding > 0 ? at::constant_pad_nd(weight, {0, 0, 0, padding}) : weight;
  return kernels_.Linear(x, padded, {}).split_with_sizes(widths, 2);
}

Tensor RecurrentMixer::Recur(const RecurrenceInput& in, MixerCache* cache) const {
  if (cache == nullptr) return kernels_.Recurrence(in, {});
  return kernels_.Recurrence(
      in, cache->State("state", {in.v.size(0), in.v.size(2), in.k.size(3), in.v.size(3)}));
}

ConvolutionBlock::ConvolutionBlock(const MixerSite& site, int64_t channels, bool has_bias)
    : kernels_(site.kernels),
      weight_(AddDrawn(site, "conv1d.weight", {channels, 1, kConvolutionTaps},
                       [](double uniform) { return uniform - 0.5; })) {
  if (has_bias)
    bias_ = site.parameters.AddVector({{site.prefix + "conv1d.bias", channels}}, Role::kBias);
}

Tensor ConvolutionBlock::Forward(const Tensor& x, MixerCache* cache) const {
  if (cache == nullptr) return kernels_.ShortConvolution(x, weight_, bias_);
  const Tensor recent = cache->State("recent", {x.size(0), kConvolutionTaps - 1, x.size(2)});
  const Tensor all = at::cat({recent.to(x.scalar_type()), x}, 1);
  recent.copy_(all.slice(1, x.size(1)));
  return kernels_.ShortConvolution(all, weight_, bias_).slice(1, recent.size(1));
}

SteppedDecay::SteppedDecay(const MixerSite& site, int64_t heads, double least_rate)
    : log_rates_(
          AddDrawn(site, "A_log", {heads},
                   [=](double uniform) { return std::log(std::lerp(least_rate, 16, uniform)); })),
      // The inverse of softplus, for steps from 0.001 to 0.1.
      step_bias_(AddDrawn(site, "dt_bias", {heads}, [](double uniform) {
        return std::log(std::expm1(0.001 * std::pow(100, uniform)));
      })) {}

Tensor SteppedDecay::Steps(const Tensor& x) const { return at::softplus(x + step_bias_); }

Tensor SteppedDecay::LogDecay(const Tensor& steps) const {
  return (-log_rates_.exp() * steps).unsqueeze(3);
}

GatedOutput::GatedOutput(const MixerSite& site, int64_t head_size)
    : kernels_(site.kernels),
      gain_(site.parameters.AddVector({{site.prefix + "o_norm.weight", head_size}}, Role::kGain)),
      weight_(site.parameters.AddMatrix({{site.prefix + "o_proj.weight", site.model.hidden}},
                                        site.model.heads * head_size)) {}

Tensor GatedOutput::Forward(const Tensor& heads, const Tensor& gate) const {
  const Tensor normed = kernels_.Norm(heads, gain_, kRecurrentNormEpsilon);
  return kernels_.Linear(kernels_.Gate(normed, gate, Gating::kSilu), weight_, {});
}

}  // namespace ablate
