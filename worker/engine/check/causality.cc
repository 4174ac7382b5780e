#include "worker/engine/check/causality.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>

#include <format>

#include "common/base/error.h"
#include "worker/engine/check/variant_checker.h"
#include "worker/engine/ops/choice/make_kernels.h"

namespace ablate {
namespace {

// Whether the whole model's earlier outputs stay the same bit for bit when later tokens change.
// Throws where the difference is too large for rounding.
bool IsExactlyCausal(Decoder& model) {
  // Long enough to cross a border between the tiles of every kernel.
  constexpr int64_t kMostTokens = 200;
  const ModelConfig& config = model.config();
  const int64_t length = std::min(config.context, kMostTokens);
  if (length < 2) return true;

  const at::NoGradGuard no_gradients;
  const auto options = at::device(model.kernels().device()).dtype(at::kLong);
  const Tensor ids = (at::arange(length, options) * 7919 % config.vocabulary).unsqueeze(0);
  const Tensor original = model.Hidden(ids, Layers::kAll);
  const double rounding = original.scalar_type() == at::kFloat ? 1e-4 : 0.25;

  bool is_exact = true;
  for (const int64_t first_changed : {int64_t{1}, length / 2, length - 1}) {
    const Tensor changed = ids.clone();
    changed.slice(1, first_changed).add_(1).remainder_(config.vocabulary);
    const Tensor difference = (model.Hidden(changed, Layers::kAll) - original)
                                  .slice(1, 0, first_changed)
                                  .abs()
                                  .amax({0, 2});
    if (const Tensor leaks = (difference > rounding).nonzero(); leaks.numel() > 0) {
      throw BadInput(std::format(
          "the model is not causal: changing the tokens from position {} on changed its output at "
          "position {}; fix the variant's masking",
          first_changed, leaks[0].item<int64_t>()));
    }
    is_exact &= !difference.any().item<bool>();
  }
  return is_exact;
}

}  // namespace

void RequireCausal(Decoder& model) {
  // A user's code may leak in training mode alone, or behind a gate that starts closed.
  if (!model.config().has_python() && IsExactlyCausal(model)) return;

  const Kernels& own = model.kernels();
  // Not the tuned ones: a Python mixer would keep their products, which a resumed attempt lacks.
  const auto in_float32 = MakeKernels(KernelChoice::kPortable, own.device(), at::kFloat);
  VariantChecker checker(own.dtype() == at::kFloat ? own : *in_float32, ProbeScope::kLeaks);
  std::string faults;
  for (const auto& [check, finding] : checker.Check(model.config()).checks) {
    if (finding.status != MixerStatus::kFailed) continue;
    faults += std::format("{}the variant fails the check of {}: {}", faults.empty() ? "" : "\n",
                          NameOf(check), finding.detail);
  }
  if (!faults.empty()) throw BadInput(faults);
}

}  // namespace ablate
