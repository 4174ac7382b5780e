#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

class RandomEmbeddingAttention : public AttentionMixer {
 public:
  using AttentionMixer::AttentionMixer;

  Tensor Forward(const MixerInput& input) const override {
    return Attend(Project(input.fixed, input.x), input.rotary, Weighting::kExponential);
  }

  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    return AttendCached(Project(input.fixed, input.x), input.rotary, cache, Sharing::kWholeBatch);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    return MapOf(Project(input.fixed, input.x), input.rotary, Weighting::kExponential);
  }
};

const bool kRegistered = RegisterMixer<RandomEmbeddingAttention>(R"variant({
  "name": "rnd_emb_qk",
  "version": 1,
  "aliases": ["RndEmbQK"],
  "relaxes": "sequence dependency",
  "summary": "Q and K come from constant random embeddings, not from the input.",
  "fixed_stream": "random_embeddings",
  "parameters": "standard",
  "flops": "2*B*L*d*(q + kv) + 4*L*d*(q + kv) + (B + 2)*L*L*q",
  "cache": "(B + 1)*L*kv",
  "activations": "(B + 1)*L*(2*q + kv) + L*(q + kv)"
})variant");

}  // namespace
}  // namespace ablate
