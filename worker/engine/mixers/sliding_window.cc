#include "ablate/variants.h"
#include "worker/engine/model/layers.h"

namespace ablate {
namespace {

class SlidingWindowAttention : public AttentionMixer {
 public:
  explicit SlidingWindowAttention(const MixerSite& site)
      : AttentionMixer(site, SizeOption(site.model, "window")) {}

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

const bool kRegistered = RegisterMixer<SlidingWindowAttention>(R"variant({
  "name": "sliding_window",
  "version": 1,
  "options": {"window": 256},
  "sizes": {"window": 16777216},
  "relaxes": "reach",
  "summary": "Softmax attention over the last `window` positions.",
  "parameters": "standard",
  "flops": "4*B*L*d*(q + kv) + 2*B*min(L, window)*(2*L - min(L, window))*q",
  "cache": "2*B*min(L, window)*kv",
  "activations": "B*L*(2*q + 2*kv + h)",
  "gpu_activations": "B*L*(2*d + 2*kv + h) + 4*B*(L - min(L, window))*d",
  "working": "7*B*(L - min(L, window))*d"
})variant");

}  // namespace
}  // namespace ablate
