#include "worker/engine/python/survey.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ablate/variants.h"
#include "common/base/error.h"
#include "worker/engine/python/interpreter.h"
#include "worker/engine/python/operators.h"
#include "worker/engine/python/pairing.h"
#include "worker/engine/python/python_mixer.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

// Where a pass would be slow or not fit, it is a shape without values.
Tensor OneSequence(const ModelConfig& model, int64_t length, const Kernels& kernels) {
  constexpr int64_t kMostNumbers = 1 << 20;
  const std::vector<int64_t> sizes = {1, length, model.hidden};
  if (length * std::max(length, model.hidden) > kMostNumbers)
    return at::empty(sizes, at::device(at::kMeta).dtype(at::kFloat));
  return at::randn(sizes, at::detail::createCPUGenerator(0), at::kFloat).to(kernels.device());
}

// A cost of a layer on x, from python/ablate_mixer/_costs.py.
Json Measure(const char* action, const ModelConfig& model, int64_t layer, const Kernels& kernels,
             const Tensor& x) {
  const MixerInput input{.x = x, .embeddings = [kept = x] { return kept; }};
  const OfferedInput offered(input);
  const Json request = {
      {"action", action}, {"site", PreparePythonSite(model, layer, kernels)}, {"index", layer}};
  Json found = CallPython(request, {x}).fields;
  NoteWork();
  return found;
}

}  // namespace

PythonSurvey SurveyPythonLayers(const ModelConfig& model, const std::vector<int64_t>& layers,
                                const Kernels& kernels) {
  // Beyond a block of 64.
  const int64_t length = std::min<int64_t>(model.context, 67);
  const Tensor x =
      at::randn({2, length, model.hidden}, at::detail::createCPUGenerator(0), at::kFloat)
          .to(kernels.device());
  const MixerInput input{.x = x, .embeddings = [kept = x] { return kept; }};
  const OfferedInput offered(input);
  const Json request = {{"action", "survey"},
                        {"site", PreparePythonSite(model, layers[0], kernels)},
                        {"indices", layers}};
  const Json found = CallPython(request, {x}).fields;
  NoteWork();
  return {found.at("ran"), found.value("refusal", ""), found.value("nondeterminism", "")};
}

int OldestPythonVersion(const ModelConfig& model, int64_t layer, const Kernels& kernels) {
  Parameters parameters(kernels.device());
  MakeMixer({model, kernels, parameters, "", layer});
  for (const auto& [standard, own] : PairWithStandard(parameters, "", model)) {
    if (own->parts.front().name != standard) return 2;
  }
  const Json request = {
      {"action", "compare"}, {"site", PreparePythonSite(model, layer, kernels)}, {"index", layer}};
  return CallPython(request).fields.at("corrected").get<bool>() ? 2 : 1;
}

void RequireSameMeaning(const RunSpec& run, const Kernels& kernels) {
  const auto planned = run.variant_versions.find(std::string(kPythonVariant));
  if (planned == run.variant_versions.end()) return;
  if (planned->second == VariantNamed(kPythonVariant).version) return;
  for (const MixerConfig& mixer : run.model.mixer_configs) {
    if (mixer.variant != kPythonVariant) continue;
    for (const int64_t layer : std::views::take(mixer.layers, 2)) {
      NoteWork();
      if (OldestPythonVersion(run.model, layer, kernels) <= planned->second) continue;
      throw BadInput(
          "the run was planned by an earlier ablate, which gave its Python variant other initial "
          "values or weight decay; submit the sweep again, which trains that variant anew");
    }
  }
}

double PythonFlops(const ModelConfig& model, const Kernels& kernels) {
  const std::vector<double> flops = PythonLayerFlops(model, kernels);
  return std::accumulate(flops.begin(), flops.end(), 0.0);
}

std::vector<double> PythonLayerFlops(const ModelConfig& model, const Kernels& kernels) {
  const Tensor x = OneSequence(model, model.context, kernels);
  std::vector<double> flops;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] == kPythonVariant)
      flops.push_back(Measure("flops", model, layer, kernels, x).at("flops").get<double>());
  }
  return flops;
}

std::vector<double> PythonLayerCacheBytes(const ModelConfig& model, const Kernels& kernels) {
  // Autocast does not act on shapes without values, so the types come from a short sequence.
  const Tensor whole = OneSequence(model, model.context, kernels);
  const Tensor brief =
      OneSequence(model, std::min<int64_t>(model.context, 2), kernels).to(at::kBFloat16);
  std::vector<double> bytes;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] != kPythonVariant) continue;
    const Json sizes = Measure("cache", model, layer, kernels, whole);
    Json widths = sizes.at("widths");
    widths.update(Measure("cache", model, layer, kernels, brief).at("widths"));
    bytes.push_back(0);
    for (const auto& [name, count] : sizes.at("counts").items())
      bytes.back() += count.get<double>() * widths.at(name).get<double>();
  }
  return bytes;
}

void BeginGathering(const std::string& folder) {
  CallPython({{"action", "gather"}, {"folder", folder}});
}

GatheredImports EndGathering() {
  const Json gathered = CallPython({{"action", "end_gathering"}}).fields;
  return {gathered.at("modules"), gathered.at("watched")};
}

}  // namespace ablate
