#include "ablate/mixers.h"

#include <algorithm>
#include <format>
#include <tuple>
#include <utility>

#include "ablate/run_spec.h"
#include "ablate/variant_options.h"
#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/json_fields.h"
#include "common/core/mixer_fields.h"

namespace ablate {

template <>
struct FieldsOf<PythonMixer> {
  static void Visit(auto& mixer, auto& field) {
    field("source", mixer.source);
    field("parameters", mixer.parameters);
    field.Omitted("modules", mixer.modules, {});
  }
};

template <>
struct FieldsOf<MixerConfig> {
  static void Visit(auto& mixer, auto& field) {
    field("variant", mixer.variant);
    field("layers", mixer.layers);
    VisitDesign(mixer, field);
  }
  static void VisitDesign(auto& mixer, auto& field) {
    field.AnyObject("variant_options", mixer.options);
    field.Omitted("python", mixer.python, {});
  }
};

namespace {

const MixerConfig* ConfigOfLayer(const ModelConfig& model, int64_t layer) {
  const auto found = std::ranges::find_if(model.mixer_configs, [&](const MixerConfig& mixer) {
    return std::ranges::binary_search(mixer.layers, layer);
  });
  return found == model.mixer_configs.end() ? nullptr : &*found;
}

// Whether `value` can stand in for an option's default.
bool IsOfKind(const Json& value, const Json& fallback) {
  if (fallback.is_number_integer()) return value.is_number_integer();
  if (fallback.is_number()) return value.is_number();
  return fallback.is_null() || value.type() == fallback.type();
}

// A Python variant takes any options. A built-in one would pass over those that it does not know.
void ValidateDesign(const MixerConfig& mixer) {
  const bool is_python = mixer.variant == kPythonVariant;
  if (is_python ? mixer.python.source.empty() : mixer.python != PythonMixer())
    throw BadInput("a mixer has Python source if, and only if, its variant is python");
  if (mixer.python.parameters < 0 || mixer.python.parameters > int64_t{1} << 48)
    throw BadInput("a Python variant's parameter count must be from 0 to 2^48");
  if (is_python) return;
  const Json options = ParseJson(mixer.options, "the variant's options");
  const Json& declared = DeclaredOptions(mixer.variant);
  for (const auto& [name, value] : options.items()) {
    const auto& sizes = VariantNamed(mixer.variant).sizes;
    if (const auto most = sizes.find(name); most != sizes.end()) {
      if (value.is_number_integer() && value >= 1 && value <= most->second) continue;
      throw BadInput(std::format("the option {} of {} must be a whole number from 1 to {}, not {}",
                                 name, mixer.variant, most->second, DumpJson(value)));
    }
    if (declared.contains(name) && IsOfKind(value, declared[name])) continue;
    throw BadInput(std::format(
        "in this ablate {} does not take the option {} with that value; use one release everywhere",
        mixer.variant, name));
  }
}

}  // namespace

void PlaceMixer(ModelConfig& model, MixerConfig mixer) {
  ValidateDesign(mixer);
  int64_t previous = -1;
  for (const int64_t layer : mixer.layers) {
    if (layer <= std::exchange(previous, layer) || layer >= model.layers())
      throw BadInput(std::format("a mixer's layers must rise from 0 to {}", model.layers() - 1));
    const std::string had = std::exchange(model.layer_mixers[layer], mixer.variant);
    if ((had != kStandardVariant && had != mixer.variant) || ConfigOfLayer(model, layer))
      throw BadInput(std::format("layer {} has two mixers", layer));
  }
  if (mixer.layers.empty() || (mixer.options == "{}" && mixer.variant != kPythonVariant)) return;

  const auto design = [](const MixerConfig& each) {
    return std::tie(each.variant, each.options, each.python.source, each.python.modules);
  };
  std::vector<MixerConfig>& configs = model.mixer_configs;
  if (const auto same = std::ranges::find(configs, design(mixer), design); same == configs.end()) {
    configs.push_back(std::move(mixer));
  } else {
    same->layers.insert(same->layers.end(), mixer.layers.begin(), mixer.layers.end());
    std::ranges::sort(same->layers);
    same->python.parameters += mixer.python.parameters;
  }
  std::ranges::sort(configs, {}, &MixerConfig::layers);
}

MixerConfig MixerOf(const ModelConfig& model, int64_t layer) {
  if (const MixerConfig* config = ConfigOfLayer(model, layer)) return *config;
  MixerConfig plain{.variant = model.layer_mixers.at(layer)};
  for (int64_t other = 0; other < model.layers(); ++other) {
    if (model.layer_mixers[other] == plain.variant && !ConfigOfLayer(model, other))
      plain.layers.push_back(other);
  }
  return plain;
}

std::string_view OptionsOfLayer(const ModelConfig& model, int64_t layer) {
  const MixerConfig* config = ConfigOfLayer(model, layer);
  return config ? std::string_view(config->options) : "{}";
}

std::vector<MixerConfig> MixersOf(const ModelConfig& model) {
  std::vector<MixerConfig> mixers;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (MixerConfig mixer = MixerOf(model, layer); mixer.layers.front() == layer)
      mixers.push_back(std::move(mixer));
  }
  return mixers;
}

MixerConfig MainMixerOf(const ModelConfig& model) {
  MixerConfig mixer{.variant = std::string(kStandardVariant)};
  for (const std::string& name : model.layer_mixers) {
    if (mixer.variant == kStandardVariant || name == kPythonVariant) mixer.variant = name;
  }
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] == mixer.variant) mixer.layers.push_back(layer);
  }
  return mixer;
}

bool ListsMixers(const ModelConfig& model) {
  return !model.mixer_configs.empty() &&
         (model.mixer_configs.size() > 1 ||
          model.mixer_configs[0].layers != MainMixerOf(model).layers);
}

void VisitMixers(const ModelConfig& model, FieldWriter& field) {
  field("layer_mixers", model.layer_mixers);
  if (ListsMixers(model)) {
    Json list;
    for (const MixerConfig& mixer : model.mixer_configs) list.push_back(FieldWriter::ToJson(mixer));
    field("mixers", list);
  } else if (!model.mixer_configs.empty()) {
    FieldsOf<MixerConfig>::VisitDesign(model.mixer_configs[0], field);
  }
}

void VisitMixers(ModelConfig& model, FieldReader& field) {
  field("layer_mixers", model.layer_mixers);
  std::vector<MixerConfig> mixers;
  field.Optional("mixers", mixers);
  if (mixers.empty())
    FieldsOf<MixerConfig>::VisitDesign(mixers.emplace_back(MainMixerOf(model)), field);
  for (MixerConfig& mixer : mixers) PlaceMixer(model, std::move(mixer));
}

}  // namespace ablate
