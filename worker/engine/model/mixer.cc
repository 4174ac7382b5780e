#include "worker/engine/model/mixer.h"

#include <map>

#include "ablate/variants.h"
#include "common/base/json.h"

namespace ablate {
namespace {

std::map<std::string, MixerFactory>& Factories() {
  static std::map<std::string, MixerFactory> factories;
  return factories;
}

}  // namespace

Tensor Mixer::Step(const MixerInput& input, MixerCache& cache) const {
  cache.MarkAsStandIn();
  const auto shared = [&](const char* name, const Tensor& rows) {
    return cache.Append(name, rows.unsqueeze(0), Sharing::kWholeBatch).squeeze(0);
  };
  MixerInput all{cache.Append("x", input.x).contiguous(),
                 {shared("cos", input.rotary.cos), shared("sin", input.rotary.sin)},
                 [so_far = cache.Append("embeddings", input.embeddings())] { return so_far; }};
  if (input.fixed.defined()) all.fixed = cache.Append("fixed", input.fixed, Sharing::kWholeBatch);
  return Forward(all).slice(1, cache.length());
}

bool RegisterMixer(std::string_view description, MixerFactory factory) {
  const std::string name = ParseJson(description, "a variant's description").at("name");
  return Factories().emplace(name, factory).second;
}

std::unique_ptr<Mixer> MakeMixer(const MixerSite& site) {
  const auto model = std::make_shared<ModelConfig>(site.model);
  model->mixer_configs = {MixerOf(site.model, site.layer)};
  const MixerFactory make = Factories().at(VariantNamed(model->mixer_configs[0].variant).name);
  auto mixer = make({*model, site.kernels, site.parameters, site.prefix, site.layer});
  mixer->site_model_ = model;
  return mixer;
}

}  // namespace ablate
