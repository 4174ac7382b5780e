#include <cmath>

#include "ablate/variants.h"
#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

// The width that comes closest to the standard mixer's parameter count.
int64_t MatchedWidth(const ModelConfig& model) {
  return std::llround(static_cast<double>(StandardMixerParameters(model)) /
                      static_cast<double>(3 * model.hidden));
}

class MlpMixer : public Mixer {
 public:
  explicit MlpMixer(const MixerSite& site) : mlp_(site, MatchedWidth(site.model)) {}

  Tensor Forward(const MixerInput& input) const override { return mlp_.Forward(input.x); }

  Tensor Step(const MixerInput& input, MixerCache& /*cache*/) const override {
    return Forward(input);
  }

 private:
  GatedMlp mlp_;
};

const bool kRegistered = RegisterMixer<MlpMixer>(R"variant({
  "name": "mlp",
  "version": 1,
  "aliases": [],
  "relaxes": "token mixing",
  "summary": "A gated MLP of the same size in place of attention.",
  "parameters": "3*d*round(standard/(3*d))",
  "flops": "6*B*L*d*round(standard/(3*d))",
  "cache": "0",
  "activations": "2*B*L*round(standard/(3*d))"
})variant");

}  // namespace
}  // namespace ablate
