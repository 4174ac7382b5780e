#include "worker/engine/eval/decoding_cost.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <chrono>

#include "worker/engine/model/inference.h"

namespace ablate {

Metrics MeasureDecoding(Decoder& model) {
  constexpr int64_t kMostTimedSteps = 15;
  const ModelConfig& config = model.config();
  const int64_t prompt =
      config.context - std::clamp<int64_t>(config.context / 2, 1, kMostTimedSteps);
  const auto options = at::device(model.kernels().device()).dtype(at::kLong);
  const Tensor ids = (at::arange(config.context, options) % config.vocabulary).unsqueeze(0);

  const Inference inference(model, Layers::kAll, config.context);
  Cache cache = inference.EmptyCache(config.context);
  if (prompt > 0) inference.Continue(ids.narrow(1, 0, prompt), cache);
  std::vector<double> seconds;
  while (cache.length() < config.context) {
    const auto start = std::chrono::steady_clock::now();
    const Tensor hidden = inference.Continue(ids.narrow(1, cache.length(), 1), cache);
    if (cache.HasStandIn()) return {};
    model.Logits(hidden[0]).argmax().item();  // Waits for the device, as choosing a token does.
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  // The median, since the first step warms up and other programs may hold up a few.
  std::ranges::sort(seconds);
  return {{"decode_tokens_per_second", 1 / seconds[(seconds.size() - 1) / 2]},
          {"cache_bytes", static_cast<double>(cache.bytes())}};
}

}  // namespace ablate
