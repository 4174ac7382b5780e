#include "common/study/placed_run.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <string>
#include <utility>

#include "ablate/costs.h"
#include "ablate/keys.h"
#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

int64_t WithinRange(std::string_view key, int64_t value) {
  const Range& range = SpecKey(key).range;
  return std::llround(std::clamp(static_cast<double>(value), range.low, range.high));
}

void PlaceLayers(const LayerSet& standard, const Budget& budget, RunSpec& spec) {
  ModelConfig& model = spec.model;
  std::vector<MixerConfig> mixers = MixersOf(model);
  std::ranges::fill(model.layer_mixers, kStandardVariant);
  model.mixer_configs.clear();
  for (MixerConfig& mixer : mixers) {
    std::erase_if(mixer.layers, [&](int64_t layer) { return standard.at(layer); });
    if (mixer.variant == kPythonVariant) {
      mixer.python.parameters = SumOverVariant(budget.python_parameters, standard);
    }
    PlaceMixer(model, std::move(mixer));
  }
  std::map<std::string, int> versions = VariantVersions(model);
  for (auto& [name, version] : versions) {
    if (spec.variant_versions.contains(name)) version = spec.variant_versions.at(name);
  }
  spec.variant_versions = std::move(versions);
  if (!FixedStreamsOf(model).contains(FixedStream::kText)) spec.fixed_tokens.clear();
}

void FitLength(const LayerSet& standard, const Budget& budget, RunSpec& spec) {
  Recipe& recipe = spec.recipe;
  recipe.steps = WithinRange("train.steps",
                             StepsFor(budget.flops, spec.model, recipe.batch,
                                      SumOverVariant(budget.python_flops, standard), spec.probe));
  if (!budget.names_warmup) recipe.warmup = recipe.default_warmup();
  if (!budget.names_decay) recipe.decay = recipe.default_decay();
  if (recipe.schedule != "wsd") return;
  recipe.decay = std::min(recipe.decay, recipe.steps);
  recipe.warmup = std::min(recipe.warmup, recipe.steps - recipe.decay);
}

}  // namespace

LayerSet StandardLayersOf(const CellLabels& labels) {
  LayerSet standard;
  for (const Json& mixer : ParseJson(labels.layer_mixers, "a list of mixers")) {
    standard.push_back(mixer.get_ref<const std::string&>() == kStandardVariant);
  }
  return standard;
}

CellLabels WithStandardLayers(CellLabels labels, const LayerSet& standard) {
  std::vector<std::string> mixers;
  mixers.reserve(standard.size());
  for (const bool is_kept : standard) {
    mixers.emplace_back(is_kept ? kStandardVariant : labels.variant);
  }
  labels.layer_mixers = DumpJson(mixers);
  const auto kept = std::count(standard.begin(), standard.end(), true);
  labels.has_skip = kept > 0 && kept < std::ssize(standard);
  return labels;
}

CellLabels PatternOf(const CellLabels& labels) {
  return WithStandardLayers(labels, LayerSet(StandardLayersOf(labels).size()));
}

void KeepStandard(const LayerSet& standard, const Budget& budget, RunSpec& spec,
                  Execution& execution) {
  PlaceLayers(standard, budget, spec);
  if (budget.parameters > 0) {
    spec.model.ffn = WithinRange("model.ffn", ClosestFfn(spec.model, budget.parameters));
  }
  if (budget.flops > 0) FitLength(standard, budget, spec);
  if (budget.memory_bytes > 0) {
    execution.micro_batch = 0;
    execution.micro_batch = MicroBatchWithin(spec, execution, budget.memory_bytes);
  }
}

void CheckBudget(const Budget& budget, size_t layers) {
  constexpr double kMostParametersInLayer = 0x1p38;
  constexpr double kMostParameters = 0x1p56;
  const auto is_within = [](auto number, double most) {
    return number >= 0 && static_cast<double>(number) <= most;
  };
  const auto fits = [&](const auto& numbers, double most) {
    return (numbers.empty() || numbers.size() == layers) &&
           std::ranges::all_of(numbers, [&](auto number) { return is_within(number, most); });
  };
  constexpr double kAny = 1e300;
  if (is_within(budget.parameters, kMostParameters) && is_within(budget.flops, kAny) &&
      is_within(budget.memory_bytes, kAny) && fits(budget.python_flops, kAny) &&
      fits(budget.python_parameters, kMostParametersInLayer)) {
    return;
  }
  throw BadInput(std::format(
      "a search's budget has a number out of range, or a list without one for each of {} layers",
      layers));
}

}  // namespace ablate
