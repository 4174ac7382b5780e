#include "worker/engine/eval/generation.h"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <format>

#include "common/base/error.h"
#include "worker/engine/model/inference.h"

namespace ablate {

GenerationEnd Generate(Decoder& model, Layers layers, std::span<const int64_t> prompt,
                       const GenerationSettings& settings,
                       const std::function<void(int64_t)>& on_token) {
  const int64_t context = model.config().context;
  if (prompt.empty() || std::ssize(prompt) > context) {
    throw BadInput(std::format("the prompt has {} tokens, but the model's context takes 1 to {}",
                               prompt.size(), context));
  }
  // The last token is no input.
  const int64_t count =
      std::clamp<int64_t>(settings.max_tokens, 1, context + 1 - std::ssize(prompt));
  const int64_t capacity = std::ssize(prompt) + count - 1;
  const Inference inference(model, layers, capacity);
  Cache cache = inference.EmptyCache(capacity);

  std::vector<int64_t> input(prompt.begin(), prompt.end());
  for (int64_t index = 0; index < count; ++index) {
    const Tensor ids = at::tensor(input).unsqueeze(0).to(model.kernels().device());
    const Tensor hidden = inference.Continue(ids, cache).select(1, -1);
    const Tensor logits = model.Logits(hidden).to(at::kCPU, at::kFloat);
    const int64_t token =
        ChooseToken({logits.const_data_ptr<float>(), static_cast<size_t>(logits.numel())},
                    settings.sampling, index);
    if (std::ranges::count(settings.end_tokens, token) > 0) return GenerationEnd::kEndToken;
    on_token(token);
    input = {token};
  }
  return count < settings.max_tokens ? GenerationEnd::kContext : GenerationEnd::kMaxTokens;
}

}  // namespace ablate
