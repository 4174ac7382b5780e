#include "ablate/variants.h"
#include "worker/engine/model/recurrent.h"

namespace ablate {
namespace {

// Dao and Gu 2024, arXiv:2405.21060, with one group: all heads share Q and K, which it calls C and
// B.
class Mamba2 : public RecurrentMixer {
 public:
  explicit Mamba2(const MixerSite& site)
      : RecurrentMixer(site),
        heads_(SizeOption(site.model, "expand") * site.model.heads),
        inner_(heads_ * site.model.head_dim()),
        state_(SizeOption(site.model, "state")),
        input_(site.parameters.AddMatrix(
            {{site.prefix + "in_proj.weight", 2 * inner_ + 2 * state_ + heads_}},
            site.model.hidden)),
        convolution_(site, inner_ + 2 * state_, /*has_bias=*/true),
        decay_(site, heads_, /*least_rate=*/1),
        skip_(site.parameters.AddVector({{site.prefix + "D", heads_}}, Role::kGain)),
        gain_(site.parameters.AddVector({{site.prefix + "norm.weight", inner_}}, Role::kGain)),
        output_(site.parameters.AddMatrix({{site.prefix + "out_proj.weight", site.model.hidden}},
                                          inner_)) {}

 private:
  Tensor Mix(const Tensor& x, MixerCache* cache) const override {
    const auto parts = Project(x, input_, {inner_, inner_ + 2 * state_, heads_});
    const auto vkq =
        convolution_.Forward(parts[1], cache).split_with_sizes({inner_, state_, state_}, 2);
    const Tensor steps = decay_.Steps(parts[2]);
    const RecurrenceInput in{.q = vkq[2].unsqueeze(2),
                             .k = vkq[1].unsqueeze(2),
                             .v = vkq[0].unflatten(2, {heads_, -1}),
                             .log_decay = decay_.LogDecay(steps),
                             .strength = steps};
    const Tensor heads = Recur(in, cache).addcmul(in.v, skip_.unsqueeze(1).to(kernels().dtype()));
    const Tensor gated = kernels().Gate(heads, parts[0], Gating::kSilu);
    return kernels().Linear(kernels().Norm(gated, gain_, kRecurrentNormEpsilon), output_, {});
  }

  int64_t heads_;
  int64_t inner_;
  int64_t state_;
  Tensor input_;
  ConvolutionBlock convolution_;
  SteppedDecay decay_;
  Tensor skip_;
  Tensor gain_;
  Tensor output_;
};

const bool kRegistered = RegisterMixer<Mamba2>(R"variant({
  "name": "mamba2",
  "version": 1,
  "options": {"expand": 2, "state": "dh"},
  "sizes": {"expand": 64, "state": 4096},
  "relaxes": "growing memory",
  "summary": "Mamba-2: a short convolution and a state of fixed size, with a decay for each head.",
  "parameters": "expand*h*((3*dh + 1)*d + 6*dh + 3) + 2*state*(d + 5)",
  "flops": "2*B*L*(expand*h*((3*dh + 1)*d + 4*dh + 2*state*dh) + 2*state*(d + 4))",
  "cache": "B*(expand*h*dh*(state + 3) + 6*state)",
  "float32_cache": true,
  "activations": "B*L*(expand*h*(5*dh + 4) + 4*state)",
  "gpu_activations": "B*L*(expand*h*(7*dh + 8) + 4*state)",
  "working": "B*L*expand*h*(4*dh + 4*state + state*dh/16 + 320)"
})variant");

}  // namespace
}  // namespace ablate
