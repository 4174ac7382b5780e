#include "worker/engine/python/survey.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

#include <algorithm>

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
  const MixerInput input{.x = x, .embeddings = [&] { return x; }};
  const OfferedInput offered(input);
  const Json request = {
      {"action", "survey"}, {"site", PreparePythonSite(model, kernels)}, {"indices", layers}};
  const Json found = CallPython(request, {x}).fields;
  NoteWork();
  return {found.at("ran"), found.value("shared_state", ""),
          found.value("random_in_evaluation", "")};
}

int OldestPythonVersion(const ModelConfig& model, int64_t layer, const Kernels& kernels) {
  Parameters parameters(kernels.device());
  MakePythonMixer({model, kernels, parameters, "", layer});
  for (const auto& [standard, own] : PairWithStandard(parameters, "", model)) {
    if (own->parts.front().name != standard) return 2;
  }
  const Json request = {
      {"action", "compare"}, {"site", PreparePythonSite(model, kernels)}, {"index", layer}};
  return CallPython(request).fields.at("corrected").get<bool>() ? 2 : 1;
}

void BeginGathering(const std::string& folder) {
  CallPython({{"action", "gather"}, {"folder", folder}});
}

GatheredImports EndGathering() {
  const Json gathered = CallPython({{"action", "end_gathering"}}).fields;
  return {gathered.at("modules"), gathered.at("watched")};
}

}  // namespace ablate
