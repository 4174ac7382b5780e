#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

// As in Qwen3-Next.
class GatedAttention : public AttentionMixer {
 public:
  explicit GatedAttention(const MixerSite& site)
      : AttentionMixer(site),
        gate_(site.parameters.AddMatrix(
            {{site.prefix + "g_proj.weight", site.model.heads * site.model.head_dim()}},
            site.model.hidden)) {}

  Tensor Forward(const MixerInput& input) const override {
    const Heads heads = ProjectRotated(input.x, input.rotary);
    return Gated(MixRotated(heads, Weighting::kExponential), input.x);
  }

  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    return Gated(MixCached(Project(input.x), input.rotary, cache), input.x);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    return MapOf(Project(input.x), input.rotary, Weighting::kExponential);
  }

 private:
  Tensor Gated(const Tensor& heads, const Tensor& x) const {
    return Output(kernels().Gate(heads, kernels().Linear(x, gate_, {}), Gating::kSigmoid));
  }

  Tensor gate_;
};

const bool kRegistered = RegisterMixer<GatedAttention>(R"variant({
  "name": "gated_attention",
  "version": 1,
  "relaxes": "none",
  "summary": "Softmax attention with a sigmoid gate on each channel of the heads' outputs.",
  "parameters": "standard + h*dh*d",
  "flops": "2*B*L*d*(3*q + 2*kv) + 2*B*L*L*q",
  "cache": "2*B*L*kv",
  "activations": "B*L*(3*q + 2*kv + h)",
  "gpu_activations": "B*L*(4*d + 2*kv + h)"
})variant");

}  // namespace
}  // namespace ablate
