#include <cmath>

#include "ablate/variants.h"
#include "worker/engine/model/recurrent.h"

namespace ablate {
namespace {

// Yang et al. 2024, arXiv:2412.06464.
class GatedDeltaNet : public RecurrentMixer {
 public:
  explicit GatedDeltaNet(const MixerSite& site)
      : RecurrentMixer(site),
        heads_(site.model.heads),
        keys_(heads_ * SizeOption(site.model, "key_dim")),
        values_(heads_ * SizeOption(site.model, "value_dim")),
        input_(site.parameters.AddMatrix({{site.prefix + "q_proj.weight", keys_},
                                          {site.prefix + "k_proj.weight", keys_},
                                          {site.prefix + "v_proj.weight", values_},
                                          {site.prefix + "g_proj.weight", values_},
                                          {site.prefix + "a_proj.weight", heads_},
                                          {site.prefix + "b_proj.weight", heads_}},
                                         site.model.hidden)),
        convolution_(site, 2 * keys_ + values_, /*has_bias=*/false),
        decay_(site, heads_, /*least_rate=*/0.01),
        output_(site, values_ / heads_) {}

 private:
  Tensor Mix(const Tensor& x, MixerCache* cache) const override {
    const auto parts = Project(x, input_, {2 * keys_ + values_, values_, heads_, heads_});
    auto qkv = convolution_.Forward(parts[0], cache).split_with_sizes({keys_, keys_, values_}, 2);
    for (Tensor& part : qkv) part = part.unflatten(2, {heads_, -1});
    const RecurrenceInput in{.q = WithLength(qkv[0], 1 / std::sqrt(qkv[0].size(3))),
                             .k = WithLength(qkv[1], 1),
                             .v = qkv[2],
                             .log_decay = decay_.LogDecay(decay_.Steps(parts[2])),
                             .strength = parts[3].to(at::kFloat).sigmoid(),
                             .delta_rule = true};
    return output_.Forward(Recur(in, cache), parts[1]);
  }

  // length x / sqrt(Σx² + 1e-6) for each head, which is an RMSNorm with a constant gain.
  Tensor WithLength(const Tensor& x, double length) const {
    const auto size = static_cast<double>(x.size(3));
    const Tensor gain = x.new_full({x.size(3)}, length / std::sqrt(size), at::kFloat);
    return kernels().Norm(x, gain, 1e-6 / size);
  }

  int64_t heads_;
  int64_t keys_;  // Channels of all heads.
  int64_t values_;
  Tensor input_;
  ConvolutionBlock convolution_;
  SteppedDecay decay_;
  GatedOutput output_;
};

const bool kRegistered = RegisterMixer<GatedDeltaNet>(R"variant({
  "name": "gated_deltanet",
  "version": 1,
  "options": {"key_dim": "dh/2", "value_dim": "dh"},
  "sizes": {"key_dim": 4096, "value_dim": 4096},
  "relaxes": "growing memory",
  "summary": "Gated DeltaNet: a state of fixed size, in which a key's new value replaces its old one.",
  "parameters": "h*((2*key_dim + 3*value_dim + 2)*d + 8*key_dim + 4*value_dim + 2) + value_dim",
  "flops": "2*B*L*h*((2*key_dim + 3*value_dim + 2)*d + 8*key_dim + (3*key_dim + 4)*value_dim)",
  "cache": "B*h*(key_dim*value_dim + 6*key_dim + 3*value_dim)",
  "float32_cache": true,
  "activations": "B*L*h*(8*key_dim + 5*value_dim + 9)",
  "gpu_activations": "B*L*h*(10*key_dim + 8*value_dim + 16)",
  "working": "B*L*h*(12*key_dim + 8*value_dim + key_dim*value_dim/16 + 448)"
})variant");

}  // namespace
}  // namespace ablate
