#include <ATen/ops/cat.h>

#include "worker/engine/model/layers.h"
#include "worker/engine/ops/heads.h"

namespace ablate {
namespace {

// It has no rotary positions, because they would cancel in a product at one position.
class NonApproximateAttention : public AttentionMixer {
 public:
  using AttentionMixer::AttentionMixer;

  Tensor Forward(const MixerInput& input) const override {
    const Heads heads = Project(input.x);
    return Output(kernels().RunningSoftmax(TokenScores(heads), heads.v));
  }

  // The state is each head's highest score, and relative to that its sums of weights and of
  // weighted values.
  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    const Heads heads = Project(input.x);
    const Tensor scores = TokenScores(heads).unsqueeze(3);
    const Tensor v = RepeatHeads(heads.v, scores.size(2));
    const Tensor peak = cache.State("peak", {v.size(0), 1, v.size(2), 1});
    const Tensor sum = cache.State("sum", peak.sizes());
    const Tensor total = cache.State("total", {v.size(0), 1, v.size(2), v.size(3)});

    Tensor out;
    if (cache.length() == 0) {
      out = kernels().RunningSoftmax(scores.squeeze(3), v);
      peak.copy_(scores.slice(1, 0, 1));
    } else {
      // All the past counts as one token.
      const Tensor all_scores = at::cat({sum.log(), scores - peak}, 1).squeeze(3);
      const Tensor all_values = at::cat({(total / sum).to(v.scalar_type()), v}, 1);
      out = kernels().RunningSoftmax(all_scores, all_values).slice(1, 1);
    }
    const Tensor new_peak = peak.maximum(scores.amax(1, /*keepdim=*/true));
    const Tensor fading = (peak - new_peak).exp();
    const Tensor weights = (scores - new_peak).exp();
    sum.mul_(fading).add_(weights.sum(1, /*keepdim=*/true));
    total.mul_(fading).add_((weights * v).sum(1, /*keepdim=*/true));
    peak.copy_(new_peak);
    return Output(out);
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    const Tensor row = TokenScores(Project(input.x)).mT().unsqueeze(2).contiguous();
    return AttentionMap{[row](int64_t begin, int64_t end) {
      return row.slice(3, 0, end).expand({-1, -1, end - begin, -1});
    }};
  }

 private:
  Tensor TokenScores(const Heads& heads) const { return kernels().TokenScores(heads.q, heads.k); }
};

const bool kRegistered = RegisterMixer<NonApproximateAttention>(R"variant({
  "name": "nonapprox",
  "version": 1,
  "aliases": ["Non-approximate", "Non-approx."],
  "relaxes": "mathematical form",
  "summary": "One score for each token, whatever the query's position; linear in the context.",
  "parameters": "standard",
  "flops": "4*B*L*d*(q + kv)",
  "cache": "B*(q + 2*h)",
  "activations": "B*L*(3*q + 2*kv + 2*h)"
})variant");

}  // namespace
}  // namespace ablate
