#include <ATen/ops/log_sigmoid.h>

#include <cmath>

#include "worker/engine/model/recurrent.h"

namespace ablate {
namespace {

constexpr int64_t kDecayRank = 16;
constexpr double kDecayTemperature = 16;

// Yang et al. 2023, arXiv:2312.06635.
class GatedLinearAttention : public RecurrentMixer {
 public:
  explicit GatedLinearAttention(const MixerSite& site)
      : RecurrentMixer(site),
        heads_(site.model.heads),
        values_(heads_ * site.model.head_dim()),
        keys_(values_ / 2),
        input_(site.parameters.AddMatrix({{site.prefix + "q_proj.weight", keys_},
                                          {site.prefix + "k_proj.weight", keys_},
                                          {site.prefix + "v_proj.weight", values_},
                                          {site.prefix + "g_proj.weight", values_},
                                          {site.prefix + "gk_proj.0.weight", kDecayRank}},
                                         site.model.hidden)),
        decay_(site.parameters.AddMatrix({{site.prefix + "gk_proj.1.weight", keys_}}, kDecayRank)),
        decay_bias_(
            site.parameters.AddVector({{site.prefix + "gk_proj.1.bias", keys_}}, Role::kBias)),
        output_(site, site.model.head_dim()) {}

 private:
  Tensor Mix(const Tensor& x, MixerCache* cache) const override {
    const auto by_head = [&](const Tensor& all) { return all.unflatten(2, {heads_, -1}); };
    const auto parts = Project(x, input_, {keys_, keys_, values_, values_, kDecayRank});
    const Tensor q = by_head(parts[0]);
    const Tensor decay = kernels().Linear(parts[4], decay_, decay_bias_).to(at::kFloat);
    const RecurrenceInput in{.q = q / std::sqrt(q.size(3)),
                             .k = by_head(parts[1]),
                             .v = by_head(parts[2]),
                             .log_decay = by_head(at::log_sigmoid(decay) / kDecayTemperature)};
    return output_.Forward(Recur(in, cache), parts[3]);
  }

  int64_t heads_;
  int64_t values_;  // Channels of all heads.
  int64_t keys_;
  Tensor input_;
  Tensor decay_;
  Tensor decay_bias_;
  GatedOutput output_;
};

const bool kRegistered = RegisterMixer<GatedLinearAttention>(R"variant({
  "name": "gla",
  "version": 1,
  "relaxes": "growing memory",
  "summary": "Gated linear attention: a state of fixed size, with a decay for each key channel.",
  "parameters": "(4*h*dh + 16)*d + 17*h*dh/2 + dh",
  "flops": "2*B*L*((4*h*dh + 16)*d + 8*h*dh + h*dh*dh)",
  "cache": "B*h*dh*dh/2",
  "float32_cache": true,
  "activations": "B*L*(6*h*dh + h + 16)",
  "gpu_activations": "B*L*(21*h*dh/2 + 2*h + 16)",
  "working": "B*L*h*(16*dh + 128)"
})variant");

}  // namespace
}  // namespace ablate
