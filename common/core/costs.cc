#include "ablate/costs.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <ranges>

#include "ablate/variants.h"

namespace ablate {
namespace {

constexpr double kFloatBytes = 4;
constexpr double kHalfBytes = 2;

// The layers of one variant that get the same sequences cost the same.
struct LayerKind {
  double count;
  double tokens;  // That pass the feed-forward part of one of them.
  MixerCost mixer;
};

std::vector<LayerKind> LayerKinds(const ModelConfig& model, int64_t sequences) {
  // The fixed stream is one more sequence below the last variant layer.
  const bool has_stream = FixedStreamOf(model) != FixedStream::kNone;
  std::map<std::pair<std::string_view, int64_t>, double> counts;
  int64_t with_stream = sequences;
  for (const std::string& mixer : std::views::reverse(model.layer_mixers)) {
    counts[{mixer, with_stream}] += 1;
    if (has_stream && mixer != kStandardVariant) with_stream = sequences + 1;
  }
  std::vector<LayerKind> kinds;
  for (const auto& [kind, count] : counts) {
    const auto& [mixer, passing] = kind;
    const bool standard = mixer == kStandardVariant;
    // A variant's own formulas already count the stream.
    kinds.push_back({count, static_cast<double>(passing * model.context),
                     CostOf(VariantNamed(mixer), model, standard ? passing : sequences)});
  }
  return kinds;
}

int64_t DivideUp(int64_t count, int64_t parts) { return (count + parts - 1) / parts; }

int64_t ShareOfRank(const RunSpec& run, const Execution& execution) {
  return DivideUp(run.recipe.batch, execution.ranks);
}

}  // namespace

double ForwardFlops(const ModelConfig& model, int64_t sequences) {
  const auto feed_forward = static_cast<double>(6 * model.hidden * model.ffn);
  double flops = 0;
  for (const LayerKind& kind : LayerKinds(model, sequences))
    flops += kind.count * (kind.tokens * feed_forward + kind.mixer.flops);
  return flops;
}

double StepFlops(const RunSpec& run, const Execution& execution) {
  // The backward pass has two products for each of the forward pass.
  constexpr double kTrainingOverForward = 3;
  const ModelConfig& model = run.model;
  const int64_t micro_batch = MicroBatch(run, execution);
  const auto [full_passes, rest] = std::div(run.recipe.batch, micro_batch);
  const double head = 2 * static_cast<double>(run.recipe.batch * model.context) *
                      static_cast<double>(model.hidden * model.vocabulary);
  return kTrainingOverForward *
         (head + static_cast<double>(full_passes) * ForwardFlops(model, micro_batch) +
          (rest > 0 ? ForwardFlops(model, rest) : 0));
}

// docs/engine.md lists the terms.
MemoryEstimate EstimateMemory(const RunSpec& run, const Execution& execution) {
  const ModelConfig& model = run.model;
  const bool on_gpu = execution.device == "cuda";
  const bool half = run.recipe.precision == "bf16";
  const bool tuned = on_gpu || !half;
  const double number = half ? kHalfBytes : kFloatBytes;
  const auto hidden = static_cast<double>(model.hidden);
  const auto ffn = static_cast<double>(model.ffn);
  const auto vocabulary = static_cast<double>(model.vocabulary);
  const auto parameters = static_cast<double>(CountParameters(model));
  const int64_t sequences = MicroBatch(run, execution);
  const auto tokens = static_cast<double>(sequences * model.context);

  // In bytes a token. The portable kernels keep what the tuned ones compute again.
  const auto norm = [&](double width) {
    return width * (kFloatBytes + (tuned ? 0 : number + kFloatBytes));
  };
  const double kept_more = tuned ? 1 : 2;
  const auto q_and_k = static_cast<double>((model.heads + model.kv_heads) * model.head_dim());
  const double beside_mixer =
      2 * norm(hidden) + (model.qk_norm ? norm(q_and_k) : 0) + kept_more * 2 * ffn * number;

  double all_layers = 0;
  double all_inputs = 0;
  double largest_layer = 0;
  double in_flight = 0;  // The gradients that a layer's backward pass holds at once.
  for (const LayerKind& kind : LayerKinds(model, sequences)) {
    const double mixer = kept_more * kind.mixer.activations * number;
    const double layer = kind.tokens * beside_mixer + mixer;
    all_layers += kind.count * layer;
    all_inputs += kind.count * kind.tokens * hidden * (kFloatBytes + number);
    largest_layer = std::max(largest_layer, layer);
    in_flight = std::max(in_flight, kind.tokens * kept_more * (ffn + 3 * hidden) * number);
  }
  const double kept = (execution.recompute ? all_inputs : all_layers) + tokens * norm(hidden);
  const double backward =
      (execution.recompute ? largest_layer : 0) + in_flight + 2 * ffn * hidden * kFloatBytes;

  const double logits = std::min(tokens * vocabulary * number, on_gpu ? 0x1p30 : 0x1p26);
  const double head = vocabulary * hidden;
  // In bf16 the head is copied. The portable loss also has its gradient in bf16, and the logits and
  // log-probabilities in float32.
  const double head_copy = half ? head * kHalfBytes : 0;
  const double loss = logits + head_copy + 2 * tokens * hidden * number +
                      (tuned ? 0 : 2 * logits * kFloatBytes / number + head_copy);

  // Weights, gradients and Adam's two moments, and in bf16 a copy of the layers' weights.
  const bool copies = half && !execution.recompute;
  const double state = parameters * 4 * kFloatBytes + (copies ? parameters - head : 0) * kHalfBytes;
  const double process = on_gpu ? 1e9 : 150e6;
  // A head's first values pass through a copy on the host.
  const double passing = std::max(kept + std::max(backward, loss), on_gpu ? 0 : head * kFloatBytes);
  return {kept, process + state + passing};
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
