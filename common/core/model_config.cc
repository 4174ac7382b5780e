#include "common/core/model_config.h"

#include <algorithm>
#include <format>
#include <utility>

#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/core/mixer_fields.h"
#include "common/core/rotary_scaling.h"

namespace ablate {
namespace {

// A folder has the oldest format that can describe it. 2 added "mixers", "positions", and biases
// that do not follow from qk_norm.
constexpr int kModelFormat = 2;

void RequireIfSet(const Json& json, const char* key, const Json& implemented) {
  if (const Json value = json.value(key, Json()); !value.is_null() && value != implemented) {
    throw BadInput(std::format("{} = {} is not implemented, only {}", key, DumpJson(value),
                               DumpJson(implemented)));
  }
}

int64_t WholeNumber(const Json& json, const char* key) {
  if (!json.contains(key) || !json[key].is_number_integer()) {
    throw BadInput(std::format("{} must be given, as a whole number", key));
  }
  return json[key];
}

std::vector<std::string> LayerMixersOf(const Json& json) {
  const int64_t layers = WholeNumber(json, "num_hidden_layers");
  // Bounded only so that Validate gets to refuse the count.
  std::vector<std::string> mixers(std::clamp<int64_t>(layers, 0, 1 << 16),
                                  std::string(kStandardVariant));
  if (!json.contains("layer_mixers")) return mixers;
  json["layer_mixers"].get_to(mixers);
  if (std::ssize(mixers) != layers) {
    throw BadInput(std::format("layer_mixers has {} entries for {} layers", mixers.size(), layers));
  }
  std::ranges::for_each(mixers, VariantNamed);
  return mixers;
}

// transformers writes null for much that is not set.
bool IsSet(const Json& json, const char* key) { return !json.value(key, Json()).is_null(); }

double RealNumber(const Json& json, const char* key, double otherwise) {
  if (!IsSet(json, key)) return otherwise;
  if (!json[key].is_number()) throw BadInput(std::format("{} must be a number", key));
  return json[key];
}

bool Flag(const Json& json, const char* key, bool otherwise) {
  if (!IsSet(json, key)) return otherwise;
  if (!json[key].is_boolean()) throw BadInput(std::format("{} must be true or false", key));
  return json[key];
}

// transformers 5 gathers in `rope_parameters` what earlier versions have at the top and in
// `rope_scaling`, which takes its place where both are set.
const char* RotaryKeyOf(const Json& json) {
  return json.value("rope_scaling", Json()).empty() ? "rope_parameters" : "rope_scaling";
}

Json RotaryParametersOf(const Json& json) {
  const char* key = RotaryKeyOf(json);
  Json rope = IsSet(json, key) ? json[key] : Json::object();
  if (!rope.is_object() || rope.contains("full_attention"))
    throw BadInput(std::format("{} must be one set of parameters for all layers", key));
  for (const char* outer : {"rope_theta", "partial_rotary_factor"})
    rope.emplace(outer, json.value(outer, Json()));
  if (IsSet(json, kFirstContext)) rope[kFirstContext] = json[kFirstContext];
  rope.emplace(kFirstContext, json.value("max_position_embeddings", Json()));
  RequireIfSet(rope, "partial_rotary_factor", 1);
  return rope;
}

void RefuseSlidingWindows(const Json& json) {
  for (const Json& type : json.value("layer_types", Json()))
    RequireIfSet({{"layer_types", type}}, "layer_types", "full_attention");
  // Without that list, the layers from max_window_layers on are those that slide.
  if (!IsSet(json, "layer_types") &&
      RealNumber(json, "max_window_layers", 0) < RealNumber(json, "num_hidden_layers", 1)) {
    RequireIfSet(json, "use_sliding_window", false);
  }
}

void RefuseWhatIsNotImplemented(const Json& json) {
  RefuseSlidingWindows(json);
  RequireIfSet(json, "rope_interleaved", false);
  RequireIfSet(json, "is_causal", true);
  RequireIfSet(json, "per_layer_config", Json::object());
  if (IsSet(json, "transformers_weights")) {
    throw BadInput(
        "transformers_weights is not implemented; name the weights model.safetensors, and remove "
        "the key");
  }
  if (IsSet(json, "quantization_config"))
    throw BadInput("quantization_config is not implemented; use the unquantized model");
  if (json.value("hidden_act", Json()) != "swish") RequireIfSet(json, "hidden_act", "silu");
  RequireIfSet(json, "mlp_bias", false);
}

// Its source is in STEM.py, and its modules are a JSON object of texts in STEM_modules.json.
std::string FileStemOf(const MixerConfig& mixer, bool is_listed) {
  return is_listed ? std::format("mixer_{}", mixer.layers.at(0)) : "mixer";
}

void ReadMixers(const Json& json, const std::filesystem::path& dir, ModelConfig& model) {
  const bool is_listed = IsSet(json, "mixers");
  for (const Json& entry : is_listed ? json["mixers"] : Json::array({json})) {
    MixerConfig mixer =
        is_listed ? MixerConfig{entry.at("variant"), entry.at("layers")} : MainMixerOf(model);
    if (IsSet(entry, "variant_options")) {
      if (!entry["variant_options"].is_object())
        throw BadInput("variant_options must be an object");
      mixer.options = DumpJson(entry["variant_options"]);
    }
    if (mixer.variant == kPythonVariant) {
      const std::string stem = dir / FileStemOf(mixer, is_listed);
      mixer.python = {ReadFile(stem + ".py"), WholeNumber(entry, "python_parameters")};
      if (Flag(entry, "python_modules", false))
        ReadJsonFile(stem + "_modules.json").get_to(mixer.python.modules);
    }
    PlaceMixer(model, std::move(mixer));
  }
}

void WriteMixers(const ModelConfig& model, Json& json) {
  for (const MixerConfig& mixer : model.mixer_configs) {
    Json& entry = ListsMixers(model) ? json["mixers"].emplace_back(Json{{"variant", mixer.variant},
                                                                        {"layers", mixer.layers}})
                                     : json;
    if (mixer.options != "{}") entry["variant_options"] = Json::parse(mixer.options);
    if (mixer.variant == kPythonVariant) entry["python_parameters"] = mixer.python.parameters;
    if (!mixer.python.modules.empty()) entry["python_modules"] = true;
  }
}

ModelConfig ConfigFromJson(const Json& json, const std::filesystem::path& dir) {
  if (!json.is_object() || !json.value("model_type", Json()).is_string())
    throw BadInput("not a model's configuration: it has no model_type");
  if (RealNumber(json, "ablate_format", kModelFormat) > kModelFormat)
    throw BadInput("the folder is from a newer ablate; upgrade this one");
  const std::string type = json["model_type"];
  if (type != "ablate" && type != "qwen2" && type != "qwen3" && type != "llama") {
    throw BadInput(
        std::format("model_type {} is not implemented, only ablate, qwen2, qwen3 and llama", type));
  }
  RefuseWhatIsNotImplemented(json);

  const Json rope = RotaryParametersOf(json);
  const int64_t heads = WholeNumber(json, "num_attention_heads");
  ModelConfig model{.hidden = WholeNumber(json, "hidden_size"),
                    .ffn = WholeNumber(json, "intermediate_size"),
                    .heads = heads,
                    .kv_heads = IsSet(json, "num_key_value_heads")
                                    ? WholeNumber(json, "num_key_value_heads")
                                    : heads,
                    .context = WholeNumber(json, "max_position_embeddings"),
                    .vocabulary = WholeNumber(json, "vocab_size"),
                    .qk_norm = Flag(json, "qk_norm", type == "qwen3"),
                    .tie_embeddings = Flag(json, "tie_word_embeddings", type == "ablate"),
                    .rope_theta = RealNumber(rope, "rope_theta", type == "ablate" ? 1e6 : 1e4),
                    .layer_mixers = LayerMixersOf(json),
                    .head_size = type == "qwen3" ? 128 : 0,
                    .norm_epsilon = RealNumber(json, "rms_norm_eps", 1e-6)};
  model.qkv_bias = type != "llama" && !model.qk_norm;
  if (type == "ablate") {
    model.qkv_bias = Flag(json, "attention_bias", model.qkv_bias);
    model.positions = json.value("positions", model.positions);
  }
  if (IsSet(json, "head_dim")) model.head_size = WholeNumber(json, "head_dim");
  ReadMixers(json, dir, model);
  Validate(model);
  try {
    model.rotary_scaling = RotaryScalingText(rope);
    ValidateRotaryScaling(model);
  } catch (const BadInput& error) {
    throw BadInput(std::format("{}: {}", RotaryKeyOf(json), error.what()));
  }
  // So that a run's model comes back with the run's configuration.
  if (model.head_size * heads == model.hidden) model.head_size = 0;
  // Qwen2 ignores the field. For the others, true would give the output projection a bias too.
  if (type != "qwen2") RequireIfSet(json, "attention_bias", model.qkv_bias);
  return model;
}

}  // namespace

std::map<std::string, std::string> CodeFilesOf(const ModelConfig& model) {
  std::map<std::string, std::string> files;
  for (const MixerConfig& mixer : model.mixer_configs) {
    const std::string stem = FileStemOf(mixer, ListsMixers(model));
    if (mixer.variant == kPythonVariant) files[stem + ".py"] = mixer.python.source;
    if (!mixer.python.modules.empty())
      files[stem + "_modules.json"] = DumpJson(mixer.python.modules, 2) + "\n";
  }
  return files;
}

Json ConfigToJson(const ModelConfig& model) {
  const bool is_rotary = model.positions == "rotary";
  const bool fits_first_format =
      !ListsMixers(model) && is_rotary && model.qkv_bias != model.qk_norm;
  Json json = {{"ablate_format", fits_first_format ? 1 : 2},
               {"model_type", "ablate"},
               {"hidden_size", model.hidden},
               {"intermediate_size", model.ffn},
               {"num_hidden_layers", model.layers()},
               {"num_attention_heads", model.heads},
               {"num_key_value_heads", model.kv_heads},
               {"head_dim", model.head_dim()},
               {"vocab_size", model.vocabulary},
               {"max_position_embeddings", model.context},
               {"hidden_act", "silu"},
               {"rms_norm_eps", model.norm_epsilon},
               {"rope_theta", model.rope_theta},
               {"tie_word_embeddings", model.tie_embeddings},
               {"attention_bias", model.qkv_bias},
               {"qk_norm", model.qk_norm},
               {"dtype", "float32"},
               {"layer_mixers", model.layer_mixers}};
  WriteMixers(model, json);
  if (model.rotary_scaling != "{}") json["rope_scaling"] = Json::parse(model.rotary_scaling);
  if (!is_rotary) json["positions"] = model.positions;
  // transformers passes over keys that it does not know, so it is told a type only if that says
  // all.
  if (is_rotary && !(model.qk_norm && model.qkv_bias) &&
      std::ranges::count(model.layer_mixers, kStandardVariant) == model.layers()) {
    const auto [type, architecture] = model.qk_norm    ? std::pair("qwen3", "Qwen3ForCausalLM")
                                      : model.qkv_bias ? std::pair("qwen2", "Qwen2ForCausalLM")
                                                       : std::pair("llama", "LlamaForCausalLM");
    json["model_type"] = type;
    json["architectures"] = {architecture};
  }
  return json;
}

ModelConfig ReadModelConfig(const std::filesystem::path& dir) {
  if (const std::filesystem::path adapter = dir / "adapter_config.json";
      std::filesystem::exists(adapter)) {
    throw BadInput(std::format(
        "{}: adapters are not implemented; save the model after PEFT's merge_and_unload, in a "
        "folder of its own",
        adapter.string()));
  }
  const std::filesystem::path path = dir / kConfigFile;
  const Json json = ReadJsonFile(path);
  try {
    return ConfigFromJson(json, dir);
  } catch (const std::exception& error) {
    throw BadInput(std::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace ablate
