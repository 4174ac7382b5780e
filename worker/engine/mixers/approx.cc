#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/triu_indices.h>

#include <cmath>

#include "worker/engine/model/layers.h"
#include "worker/engine/ops/maps.h"

namespace ablate {
namespace {

// Float32, with a first channel of ones.
Tensor WithOnes(const Tensor& x) { return at::constant_pad_nd(x.to(at::kFloat), {1, 0}, 1); }

// [B, L, H, dh] to [B, H, F, L]: the products of all pairs from 1 and the channels, scaled so that
// a query's features times a key's are 1 + s + s²/2.
Tensor Features(const Tensor& x) {
  const int64_t size = x.size(3);
  const Tensor rows =
      WithOnes(x.to(at::kFloat) * std::pow(size, -0.25)).permute({0, 2, 3, 1}).contiguous();
  const Tensor pairs = at::triu_indices(size + 1, size + 1, 0, x.options().dtype(at::kLong));
  const Tensor is_square = (pairs[0] == pairs[1]) & (pairs[0] > 0);
  const Tensor scales = (1 - 0.5 * is_square.to(at::kFloat)).sqrt().unsqueeze(1);
  return rows.index_select(2, pairs[0]).mul_(rows.index_select(2, pairs[1])).mul_(scales);
}

// The Taylor attention of Based (Arora et al. 2024), which is the paper's equation 6.
class ApproximateAttention : public AttentionMixer {
 public:
  using AttentionMixer::AttentionMixer;

  Tensor Forward(const MixerInput& input) const override {
    return AttendRotated(ProjectRotated(input.x, input.rotary), Weighting::kTaylor);
  }

  // The state is the sum so far of each key's features times its value: [B, KV, F, 1 + dh].
  Tensor Step(const MixerInput& input, MixerCache& cache) const override {
    const Heads heads = Rotated(Project(input.x), input.rotary);
    const auto& [q, k, v] = heads;
    const Tensor values = WithOnes(v);  // The ones add up to the denominators.
    const int64_t size = values.size(3);
    const Tensor state = cache.State("sums", {v.size(0), v.size(2), size * (size + 1) / 2, size});

    Tensor out;
    if (cache.length() == 0) {
      out = AttendRotated(heads, Weighting::kTaylor);
    } else {
      const Tensor recent = Scores(q, k).add_(1).square_().add_(1).div_(2).tril_();
      const Tensor sums =
          WeightedSums(Features(q).mT(), state.transpose(1, 2)) + WeightedSums(recent, values);
      out = Output((sums.slice(3, 1) / sums.slice(3, 0, 1)).to(kernels().dtype()));
    }
    for (int64_t begin = 0; begin < k.size(1); begin += kMostStepPositions) {
      const auto part = [&](const Tensor& x) {
        return x.slice(1, begin, begin + kMostStepPositions);
      };
      state.flatten(0, 1).baddbmm_(Features(part(k)).flatten(0, 1),
                                   part(values).transpose(1, 2).flatten(0, 1));
    }
    return out;
  }

  std::optional<AttentionMap> Map(const MixerInput& input) const override {
    return MapOf(Project(input.x), input.rotary, Weighting::kTaylor);
  }
};

const bool kRegistered = RegisterMixer<ApproximateAttention>(R"variant({
  "name": "approx",
  "version": 1,
  "aliases": ["Approximate", "Approx."],
  "relaxes": "mathematical form",
  "summary": "The second-order Taylor expansion of the exponential in place of softmax.",
  "parameters": "standard",
  "flops": "4*B*L*d*(q + kv) + 2*B*L*L*q",
  "cache": "B*kv/dh*(1 + dh + dh*(dh + 1)/2)*(dh + 1)",
  "activations": "B*L*(2*q + 2*kv + h)"
})variant");

}  // namespace
}  // namespace ablate
