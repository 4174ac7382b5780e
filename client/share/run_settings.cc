#include "client/share/run_settings.h"

#include <format>
#include <string>

#include "ablate/keys.h"
#include "ablate/probes.h"
#include "ablate/run_spec.h"
#include "client/render/secrets.h"

namespace ablate {

Json SettingsOfRun(std::string_view spec, const CellLabels& labels) {
  const RunSpec run = ParseRunSpec(spec);
  const Json mixers = ParseJson(labels.layer_mixers, "a run's mixers");
  Json settings = {{"arm", labels.arm},
                   {"variant", labels.variant},
                   {"placement", labels.placement},
                   {"stage", labels.stage},
                   {"seed", run.seed},
                   {"dataset", run.dataset},
                   {"layer_mixers", mixers},
                   {"model.layers", run.model.layers()}};
  const auto add = [&](const Key& key, const auto& value, const auto& /*fallback*/) {
    settings[std::string(key.name)] = value;
  };
  ForEachKey(run.model, add);
  ForEachKey(run.recipe, add);
  if (!run.model.init_from.empty()) settings["model.init_from"] = run.model.init_from;
  if (run.probe) {
    settings["data.probe"] = run.probe->name;
    settings[std::string(ProbeNamed(run.probe->name).answers_key)] = run.probe->answers;
  }
  for (const MixerConfig& mixer : run.model.mixer_configs) {
    const auto variant = mixers.at(mixer.layers.at(0)).get<std::string>();
    const Json options = ParseJson(mixer.options, "a variant's options");
    for (const auto& [name, value] : options.items()) {
      settings[std::format("options.{}.{}", variant, name)] = value;
    }
  }
  settings.update(ParseJson(labels.grid, "a grid point"));
  settings.update(ParseJson(labels.tuned, "a tuned value"));
  for (const auto& [key, value] : settings.items()) {
    if (key.starts_with("options.")) value = OptionWithoutSecret(key, value);
  }
  return settings;
}

}  // namespace ablate
