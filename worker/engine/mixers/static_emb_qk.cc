#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

class StaticEmbeddingAttention : public AttentionMixer {
 public:
  using AttentionMixer::AttentionMixer;

  Tensor Forward(const MixerInput& input) const override {
    return AttendRotated(ProjectRotated(input.embeddings(), input.x, input.rotary),
                         Weighting::kExponential);
  }

  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    return AttendCached(Project(input.embeddings(), input.x), input.rotary, cache);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    return MapOf(Project(input.embeddings(), input.x), input.rotary, Weighting::kExponential);
  }
};

const bool kRegistered = RegisterMixer<StaticEmbeddingAttention>(R"variant({
  "name": "static_emb_qk",
  "version": 1,
  "aliases": ["StaticEmbQK"],
  "relaxes": "current Q and K",
  "summary": "Q and K come from the token embeddings, not from the layer's input.",
  "parameters": "standard",
  "flops": "4*B*L*d*(q + kv) + 2*B*L*L*q",
  "cache": "2*B*L*kv",
  "activations": "B*L*(2*q + 2*kv + h)"
})variant");

}  // namespace
}  // namespace ablate
