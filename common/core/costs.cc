#include "ablate/costs.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "ablate/probes.h"
#include "ablate/variants.h"
#include "common/core/formula.h"
#include "common/core/manifest.h"

namespace ablate {
namespace {

// The layers of one design that get the same sequences cost the same.
struct LayerKind {
  double count;
  double tokens;  // That pass the feed-forward part of one of them.
  MixerCost mixer;
  bool is_python;
};

std::vector<LayerKind> LayerKinds(const ModelConfig& model, int64_t sequences) {
  // A fixed stream is one more sequence below the last layer that reads it.
  std::set<FixedStream> streams;
  std::map<std::tuple<std::string_view, std::string_view, int64_t, int64_t>, double> counts;
  for (int64_t layer = model.layers() - 1; layer >= 0; --layer) {
    const std::string& mixer = model.layer_mixers[layer];
    const FixedStream own = VariantNamed(mixer).fixed_stream;
    const int64_t passing = sequences + std::ssize(streams);
    // A variant's formulas already count the stream that it reads.
    counts[{mixer, OptionsOfLayer(model, layer), passing,
            passing - (streams.contains(own) ? 1 : 0)}] += 1;
    if (own != FixedStream::kNone) streams.insert(own);
  }
  std::vector<LayerKind> kinds;
  for (const auto& [kind, count] : counts) {
    const auto& [mixer, options, passing, mixed] = kind;
    kinds.push_back({count, static_cast<double>(passing * model.context),
                     CostOf(VariantNamed(mixer), model, mixed, options), mixer == kPythonVariant});
  }
  return kinds;
}

int64_t DivideUp(int64_t count, int64_t parts) { return (count + parts - 1) / parts; }

int64_t ShareOfRank(const RunSpec& run, const Execution& execution) {
  return DivideUp(run.recipe.batch, execution.ranks);
}

}  // namespace

double ForwardFlops(const ModelConfig& model, int64_t sequences,
                    std::optional<double> python_flops) {
  const auto feed_forward = static_cast<double>(6 * model.hidden * model.ffn);
  const auto python_tokens =
      static_cast<double>(std::ranges::count(model.layer_mixers, kPythonVariant) * model.context);
  double flops = 0;
  for (const LayerKind& kind : LayerKinds(model, sequences)) {
    const double mixers = kind.is_python && python_flops
                              ? *python_flops * (kind.count * kind.tokens / python_tokens)
                              : kind.count * kind.mixer.flops;
    flops += kind.count * kind.tokens * feed_forward + mixers;
  }
  return flops;
}

double StepFlops(const RunSpec& run, const Execution& execution,
                 std::optional<double> python_flops) {
  // The backward pass has two products for each of the forward pass.
  constexpr double kTrainingOverForward = 3;
  const ModelConfig& model = run.model;
  const int64_t micro_batch = MicroBatch(run, execution);
  const auto [full_passes, rest] = std::div(run.recipe.batch, micro_batch);
  const double head = 2 * static_cast<double>(run.recipe.batch * TargetsInSequence(run)) *
                      static_cast<double>(model.hidden * model.vocabulary);
  return kTrainingOverForward *
         (head + static_cast<double>(full_passes) * ForwardFlops(model, micro_batch, python_flops) +
          (rest > 0 ? ForwardFlops(model, rest, python_flops) : 0));
}

double StepFlops(const RunSpec& run, double python_flops) {
  return StepFlops(run, {.micro_batch = run.recipe.batch}, python_flops);
}

MemoryEstimate EstimateMemory(const RunSpec& run, const Execution& execution) {
  const ModelConfig& model = run.model;
  const bool on_gpu = execution.device == "cuda";
  const bool half = run.recipe.precision == "bf16";
  const int64_t sequences = MicroBatch(run, execution);
  const int64_t parameters = CountParameters(model);
  const int64_t table = model.vocabulary * model.hidden;
  FormulaVariables sizes = {
      {"d", model.hidden},
      {"f", model.ffn},
      {"V", model.vocabulary},
      {"P", parameters},
      {"M", parameters - (model.tie_embeddings ? 1 : 2) * table},
      {"qk", model.qk_norm ? (model.heads + model.kv_heads) * model.head_dim() : 0},
      {"n", half ? 2 : 4},
      {"half", half},
      {"gpu", on_gpu},
      {"T", sequences * TargetsInSequence(run)}};
  const auto cost = [&](std::string_view part, const char* term) {
    return EvaluateFormula(EngineManifest().at("costs").at(part).at(term).get<std::string>(),
                           sizes);
  };
  const std::string_view kernels = on_gpu || !half ? "tuned kernels" : "portable kernels";
  const std::string_view optimizer = run.recipe.optimizer;

  sizes["logits"] = cost("head", "logits");
  const double loss = cost("head", "loss") + cost(kernels, "loss");
  sizes["T"] = static_cast<double>(sequences * model.context);
  double kept = cost(kernels, "norm");
  double largest_layer = 0;
  double backward = 0;
  for (const LayerKind& kind : LayerKinds(model, sequences)) {
    sizes["T"] = kind.tokens;
    sizes["activations"] = on_gpu ? kind.mixer.gpu_activations : kind.mixer.activations;
    const double layer = cost(kernels, "layer");
    kept += kind.count * (execution.recompute ? cost("recomputation", "layer") : layer);
    largest_layer = std::max(largest_layer, layer);
    const double working = on_gpu || half ? sizeof(float) * kind.mixer.working : 0;
    backward = std::max({backward, cost(kernels, "backward"), working});
  }
  if (execution.recompute) backward += largest_layer;

  // The weights and their gradients, and in bf16 a copy of the weights but for the head.
  const int64_t copied = half && !execution.recompute ? parameters - table : 0;
  const auto weights = static_cast<double>(8 * parameters + 2 * copied);
  const double process = on_gpu ? 1e9 : 150e6;
  const double state = cost(optimizer, "state");
  const double passing = std::max(
      {kept + std::max(backward, loss), cost("head", "start"), cost(optimizer, "working")});
  return {kept, state, process + weights + state + passing};
}

bool FitsMemory(const RunSpec& run, const Execution& execution, double memory_bytes) {
  constexpr double kRoomForError = 1.25;
  return kRoomForError * EstimateMemory(run, execution).peak_bytes <= memory_bytes;
}

int64_t MicroBatchWithin(const RunSpec& run, const Execution& execution, double memory_bytes) {
  const int64_t share = ShareOfRank(run, execution);
  const int64_t tokens = execution.device == "cuda" ? 16384 : 4096;
  const int64_t wanted = std::clamp<int64_t>(tokens / run.model.context, 1, share);
  Execution trial = execution;
  const auto fits = [&](int64_t sequences) {
    trial.micro_batch = sequences;
    return FitsMemory(run, trial, memory_bytes);
  };
  if (memory_bytes == std::numeric_limits<double>::infinity() || fits(wanted)) return wanted;
  int64_t most = 1;
  for (int64_t too_many = wanted; too_many - most > 1;) {
    const int64_t middle = (most + too_many) / 2;
    (fits(middle) ? most : too_many) = middle;
  }
  return DivideUp(share, DivideUp(share, most));
}

int64_t MicroBatch(const RunSpec& run, const Execution& execution) {
  constexpr double kUsualGpuBytes = 80e9;
  if (execution.micro_batch > 0)
    return std::min(execution.micro_batch, ShareOfRank(run, execution));
  return MicroBatchWithin(
      run, execution,
      execution.device == "cuda" ? kUsualGpuBytes : std::numeric_limits<double>::infinity());
}

}  // namespace ablate
