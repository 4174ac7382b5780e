#include "worker/engine/eval/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "common/base/error.h"
#include "worker/engine/runtime/random.h"

namespace ablate {

int64_t ChooseToken(std::span<const float> logits, const Sampling& sampling, int64_t index) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }))
    throw Error("the model's output is not finite; its weights have diverged or are damaged");
  const auto likeliest = std::ranges::max_element(logits);
  if (sampling.temperature <= 0) return likeliest - logits.begin();

  std::vector<int64_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (sampling.top_k > 0 || sampling.top_p < 1)
    std::ranges::stable_sort(tokens, std::greater(), [&](int64_t token) { return logits[token]; });
  if (sampling.top_k > 0) tokens.resize(std::min(sampling.top_k, std::ssize(tokens)));

  std::vector<double> totals;
  totals.reserve(tokens.size());
  double total = 0;
  for (const int64_t token : tokens)
    totals.push_back(total += std::exp((logits[token] - *likeliest) / sampling.temperature));
  const auto last = std::ranges::lower_bound(totals, std::min(sampling.top_p, 1.0) * total);
  const uint64_t bits = RandomBits(RandomKey(sampling.seed, "sampling"), index);
  const double drawn = static_cast<double>(bits >> 11) * 0x1p-53 * *last;
  return tokens[std::upper_bound(totals.begin(), last, drawn) - totals.begin()];
}

}  // namespace ablate
