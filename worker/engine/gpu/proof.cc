#include "worker/engine/gpu/proof.h"

#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "common/base/error.h"
#include "worker/engine/model/rotary.h"
#include "worker/engine/ops/gradient.h"
#include "worker/engine/ops/rounding.h"
#include "worker/engine/ops/vocabulary.h"
#include "worker/engine/runtime/failure.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

constexpr int64_t kProofBatch = 2;
constexpr int64_t kShortLength = 7;

// Long enough for many tiles, and short enough to need little memory beside the run's.
int64_t ProofLength(const ModelConfig& model) {
  return std::clamp<int64_t>(model.context, kShortLength, 1024);
}

// From a generator of its own, so that a run is the same whether or not a proof came before it.
class Draws {
 public:
  explicit Draws(const Kernels& kernels)
      : kernels_(kernels),
        generator_(at::globalContext().defaultGenerator(kernels.device()).clone()) {
    generator_.set_current_seed(0);
  }

  Tensor Floats(at::IntArrayRef sizes) const {
    return at::randn(sizes, generator_, at::device(kernels_.device()).dtype(at::kFloat));
  }
  Tensor Activations(at::IntArrayRef sizes) const { return Floats(sizes).to(kernels_.dtype()); }
  Tensor Matrix(int64_t rows, int64_t columns) const {
    return Floats({rows, columns}).div_(std::sqrt(columns));
  }

 private:
  const Kernels& kernels_;
  at::Generator generator_;
};

struct Trial {
  std::string_view name;
  Tensors inputs;
  std::function<Tensor(const Kernels&, const Tensors&)> run;
};

// The operations in the combinations that a model has them in, such as slices of one projection.
std::vector<Trial> TrialsOf(const ModelConfig& model, int64_t batch, int64_t length,
                            const Kernels& tuned) {
  const Draws draw(tuned);
  const int64_t width = model.hidden;
  const int64_t ffn = RoundUp(model.ffn, tuned.alignment());
  const std::vector<int64_t> heads = {model.heads, model.kv_heads, model.kv_heads};
  const int64_t all_heads = model.heads + 2 * model.kv_heads;
  const int64_t projected = all_heads * model.head_dim();
  const Tensor rows = draw.Activations({batch, length, width});
  const Tensor qkv = draw.Activations({batch, length, all_heads, model.head_dim()});
  const RotaryTable table = MakeRotaryTable(model, length, tuned.device());
  const auto attention = [=](Weighting weighting) {
    return [=](const Kernels& kernels, const Tensors& in) {
      const Tensors parts = kernels.SplitAndRotate(in[0].clone(), heads, table);
      return kernels.Attention(parts[0], parts[1], parts[2], weighting);
    };
  };
  const int64_t scored = std::min<int64_t>(length, 256);
  const Tensor targets =
      model.vocabulary - 1 -
      at::arange(scored, at::device(tuned.device()).dtype(at::kLong)) * 7919 % model.vocabulary;

  return {
      {"the norm and the projection",
       {draw.Floats(rows.sizes()), rows, draw.Floats({width}), draw.Matrix(projected, width),
        draw.Floats({projected})},
       [](const Kernels& kernels, const Tensors& in) {
         const auto [sum, normed] = kernels.AddAndNorm(in[0], in[1], in[2], 1e-6);
         return at::cat({sum, kernels.Linear(normed, in[3], in[4])}, 2);
       }},
      {"the heads' norm and the rotation",
       {qkv, draw.Floats({model.head_dim()})},
       [=](const Kernels& kernels, const Tensors& in) {
         return kernels.Rotate(kernels.Norm(in[0], in[1], 1e-6), table);
       }},
      {"the feed-forward part",
       {rows, draw.Matrix(2 * ffn, width), draw.Matrix(width, ffn)},
       [](const Kernels& kernels, const Tensors& in) {
         return kernels.FeedForward(in[0], in[1], in[2]);
       }},
      {"softmax attention", {qkv}, attention(Weighting::kExponential)},
      {"Taylor attention", {qkv}, attention(Weighting::kTaylor)},
      {"the running softmax and its scores",
       {qkv},
       [=](const Kernels& kernels, const Tensors& in) {
         const Tensors parts = in[0].split_with_sizes(heads, 2);
         return kernels.RunningSoftmax(kernels.TokenScores(parts[0], parts[1]), parts[2]);
       }},
      {"the loss",
       {draw.Activations({scored, width}), draw.Matrix(model.vocabulary, width)},
       [=](const Kernels& kernels, const Tensors& in) {
         return ScoreTargets(kernels, in[0], in[1], targets, 0.5);
       }},
  };
}

// The result and the gradient of each input. `tuned` decides how the result's gradient is rounded.
Tensors ResultsOf(const Trial& trial, const Kernels& kernels, const Kernels& tuned) {
  const at::AutoGradMode with_gradients(true);
  Tensors leaves;
  for (const Tensor& input : trial.inputs) {
    const Tensor& leaf = leaves.emplace_back(
        (kernels.dtype() == at::kFloat ? input.to(at::kFloat) : input).detach().requires_grad_());
    leaf.mutable_grad() = at::zeros_like(leaf);
  }
  const Tensor result = trial.run(kernels, leaves);
  if (result.requires_grad()) {
    // Turned round, or it would be the trial's first input again.
    result.backward(Draws(tuned).Activations(result.sizes()).flip(-1).to(result.scalar_type()));
  }
  Tensors results = {result.detach()};
  for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
  return results;
}

// Each is relative to the sum of its row's size and the mean size, since a small row may be the
// difference of large numbers.
Tensor RowErrors(const Tensor& got, const Tensor& expected) {
  const auto sizes = [](const Tensor& x) { return x.square().sum(-1).sqrt(); };
  const Tensor scale = sizes(expected);
  return sizes(got - expected) / (scale + scale.mean() + 1e-6);
}

std::string ResultName(size_t index) {
  return index == 0 ? "its result" : std::format("the gradient of its input {}", index);
}

void RequireAgreement(const Trial& trial, const Kernels& tuned, const Tensors& got) {
  // The worst row shows one wrong row in thousands, and the mean a small error in all of them.
  // docs/gpu.md says how far rounding alone goes.
  const double worst = tuned.dtype() == at::kFloat ? 2e-4 : 0.08;
  const Tensors expected = ResultsOf(trial, Kernels(tuned.device(), at::kFloat), tuned);
  for (size_t i = 0; i < got.size(); ++i) {
    const Tensor errors = RowErrors(got[i], expected[i]);
    for (const auto& [error, tolerance] : {std::pair(errors.max().item<double>(), worst),
                                           std::pair(errors.mean().item<double>(), worst / 8)}) {
      if (error <= tolerance) continue;
      throw Error(std::format("{} is off by {:.2g} of its size, where rounding explains {}",
                              ResultName(i), error, tolerance));
    }
  }
}

// Where memory is not written or blocks race, the bits differ.
void RequireRepetition(const Trial& trial, const Kernels& tuned, const Tensors& got) {
  const Tensors again = ResultsOf(trial, tuned, tuned);
  for (size_t i = 0; i < got.size(); ++i) {
    if (!got[i].equal(again[i])) throw Error(ResultName(i) + " changes from one time to the next");
  }
}

}  // namespace

void ProveKernels(const Kernels& tuned, const ModelConfig& model, int64_t micro_batch) {
  const auto prove = [&](int64_t batch, int64_t length, bool has_reference) {
    for (const Trial& trial : TrialsOf(model, batch, length, tuned)) {
      try {
        const Tensors got = ResultsOf(trial, tuned, tuned);
        if (has_reference) RequireAgreement(trial, tuned, got);
        RequireRepetition(trial, tuned, got);
      } catch (const std::exception& error) {
        if (OutcomeOf(error) == Outcome::kOutOfMemory) throw;
        throw Error(std::format("{}: {}", trial.name, MessageOf(error)));
      }
      NoteWork();
    }
  };
  prove(kProofBatch, ProofLength(model), /*has_reference=*/true);
  prove(kProofBatch, kShortLength, /*has_reference=*/true);
  // At this size the portable kernels might need more memory than the run.
  if (micro_batch > kProofBatch || model.context > ProofLength(model))
    prove(micro_batch, model.context, /*has_reference=*/false);
}

std::string ProvenWidths(const ModelConfig& model) {
  return std::format("hidden {}, ffn {}, {} heads of {} on {}, vocabulary {}, context {}",
                     model.hidden, model.ffn, model.heads, model.head_dim(), model.kv_heads,
                     model.vocabulary, model.context);
}

}  // namespace ablate
