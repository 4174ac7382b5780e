#include "worker/engine/python/survey.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <ranges>

#include "ablate/variants.h"
#include "common/base/error.h"
#include "worker/engine/python/interpreter.h"
#include "worker/engine/python/operators.h"
#include "worker/engine/python/pairing.h"
#include "worker/engine/python/python_mixer.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {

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
  // Beyond this a pass would be slow or not fit, so it runs on shapes without values.
  constexpr int64_t kMostNumbers = 1 << 20;
  const bool has_values = model.context * std::max(model.context, model.hidden) <= kMostNumbers;
  const std::vector<int64_t> sizes = {1, model.context, model.hidden};
  const Tensor x =
      has_values
          ? at::randn(sizes, at::detail::createCPUGenerator(0), at::kFloat).to(kernels.device())
          : at::empty(sizes, at::device(at::kMeta).dtype(at::kFloat));
  const MixerInput input{.x = x, .embeddings = [kept = x] { return kept; }};
  const OfferedInput offered(input);
  double flops = 0;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] != kPythonVariant) continue;
    const Json request = {
        {"action", "flops"}, {"site", PreparePythonSite(model, layer, kernels)}, {"index", layer}};
    flops += CallPython(request, {x}).fields.at("flops").get<double>();
    NoteWork();
  }
  return flops;
}

void BeginGathering(const std::string& folder) {
  CallPython({{"action", "gather"}, {"folder", folder}});
}

GatheredImports EndGathering() {
  const Json gathered = CallPython({{"action", "end_gathering"}}).fields;
  return {gathered.at("modules"), gathered.at("watched")};
}

}  // namespace ablate
