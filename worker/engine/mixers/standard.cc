#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

class StandardAttention : public AttentionMixer {
 public:
  using AttentionMixer::AttentionMixer;

  Tensor Forward(const MixerInput& input) const override {
    return AttendRotated(ProjectRotated(input.x, input.rotary), Weighting::kExponential);
  }

  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    return AttendCached(Project(input.x), input.rotary, cache);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    return MapOf(Project(input.x), input.rotary, Weighting::kExponential);
  }
};

const bool kRegistered = RegisterMixer<StandardAttention>(R"variant({
  "name": "standard",
  "version": 1,
  "aliases": ["baseline", "Standard attention"],
  "relaxes": "none",
  "summary": "Causal softmax attention.",
  "parameters": "standard",
  "flops": "4*B*L*d*(q + kv) + 2*B*L*L*q",
  "cache": "2*B*L*kv",
  "activations": "B*L*(2*q + 2*kv + h)"
})variant");

}  // namespace
}  // namespace ablate
