#include "ablate/variants.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include "ablate/variant_options.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/core/formula.h"
#include "common/core/manifest.h"

namespace ablate {
namespace {

FixedStream FixedStreamNamed(const std::string& name) {
  if (name == "none") return FixedStream::kNone;
  if (name == "random_embeddings") return FixedStream::kRandomEmbeddings;
  if (name == "text") return FixedStream::kText;
  throw Error("a variant's fixed_stream must be none, random_embeddings or text, not " + name);
}

std::vector<Variant> ReadManifest() {
  std::vector<Variant> variants;
  for (const Json& entry : EngineManifest().at("variant")) {
    variants.push_back({.name = entry.at("name"),
                        .version = entry.at("version"),
                        .aliases = entry.value("aliases", std::vector<std::string>()),
                        .relaxes = entry.at("relaxes"),
                        .summary = entry.at("summary"),
                        .fixed_stream = FixedStreamNamed(entry.value("fixed_stream", "none")),
                        .sizes = entry.value("sizes", std::map<std::string, int64_t>()),
                        .parameters = entry.at("parameters"),
                        .flops = entry.at("flops"),
                        .cache = entry.at("cache"),
                        .activations = entry.at("activations"),
                        .float32_cache = entry.value("float32_cache", false),
                        .gpu_activations = entry.value("gpu_activations",
                                                       entry.at("activations").get<std::string>()),
                        .working = entry.value("working", "0")});
  }
  std::ranges::sort(variants, {}, [](const Variant& variant) {
    return std::pair(variant.name != kStandardVariant, variant.name);
  });
  return variants;
}

// A user's code states no costs. Standard attention's stand in to choose a micro-batch, and are
// never shown.
Variant PythonVariant() {
  Variant variant = Variants().front();
  variant.name = kPythonVariant;
  variant.version = 2;  // A run has the oldest under which its file means the same.
  variant.aliases.clear();
  variant.relaxes = "unknown";
  variant.summary = "A user's own, from a Python file.";
  variant.parameters = "0";
  variant.cache = "2*B*L*d + L*dh";
  return variant;
}

FormulaVariables VariablesOf(const ModelConfig& model, int64_t sequences) {
  return {{"B", sequences},
          {"L", model.context},
          {"d", model.hidden},
          {"h", model.heads},
          {"dh", model.head_dim()},
          {"q", model.heads * model.head_dim()},
          {"kv", model.kv_heads * model.head_dim()},
          {"standard", StandardMixerParameters(model)}};
}

Json WithDefaults(const Variant& variant, const ModelConfig& model, std::string_view given) {
  Json options = DeclaredOptions(variant.name);
  options.update(Json::parse(given));
  for (const auto& [name, most] : variant.sizes) {
    if (Json& size = options.at(name); size.is_string())
      size = std::llround(EvaluateFormula(size.get<std::string>(), VariablesOf(model, 1)));
  }
  return options;
}

}  // namespace

const Json& EngineManifest() {
  static const Json manifest = Json::parse(
#include "manifest.inc"
  );
  return manifest;
}

const std::vector<Variant>& Variants() {
  static const std::vector<Variant> variants = ReadManifest();
  return variants;
}

const Variant& VariantNamed(std::string_view name) {
  const auto found = std::ranges::find(Variants(), name, &Variant::name);
  if (found != Variants().end()) return *found;
  if (name == kPythonVariant) {
    static const Variant python = PythonVariant();
    return python;
  }
  std::string known;
  for (const Variant& variant : Variants()) known += (known.empty() ? "" : ", ") + variant.name;
  throw BadInput(std::format("unknown variant '{}'; the variants are {}", name, known));
}

int64_t StandardMixerParameters(const ModelConfig& model) {
  const int64_t queries = model.heads * model.head_dim();
  const int64_t projected = queries + 2 * model.kv_heads * model.head_dim();
  const int64_t biases = model.qkv_bias ? projected : 0;
  return (projected + queries) * model.hidden + biases + (model.qk_norm ? 2 * model.head_dim() : 0);
}

MixerCost CostOf(const Variant& variant, const ModelConfig& model, int64_t sequences,
                 std::string_view options) {
  FormulaVariables variables = VariablesOf(model, sequences);
  const Json all = variant.sizes.empty() ? Json() : WithDefaults(variant, model, options);
  for (const auto& [name, most] : variant.sizes) variables[name] = all.at(name);
  const double cache = EvaluateFormula(variant.cache, variables);
  return {.parameters = std::llround(EvaluateFormula(variant.parameters, variables)),
          .flops = EvaluateFormula(variant.flops, variables),
          .cache = cache,
          .cache_bytes = cache * (variant.float32_cache ? 4 : 2),
          .activations = EvaluateFormula(variant.activations, variables),
          .gpu_activations = EvaluateFormula(variant.gpu_activations, variables),
          .working = EvaluateFormula(variant.working, variables)};
}

std::vector<MixerCost> LayerCosts(const ModelConfig& model, int64_t sequences) {
  std::map<std::pair<std::string_view, std::string_view>, MixerCost> designs;
  std::vector<MixerCost> costs;
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    const std::string& name = model.layer_mixers[layer];
    const std::string_view options = OptionsOfLayer(model, layer);
    const auto [design, is_new] = designs.try_emplace({name, options});
    if (is_new) design->second = CostOf(VariantNamed(name), model, sequences, options);
    costs.push_back(design->second);
  }
  return costs;
}

int64_t CountParameters(const ModelConfig& model) {
  const int64_t embeddings = (model.tie_embeddings ? 1 : 2) * model.vocabulary * model.hidden;
  const int64_t beside_mixer = 3 * model.hidden * model.ffn + 2 * model.hidden;
  int64_t count = embeddings + model.layers() * beside_mixer + model.hidden;
  for (const MixerConfig& mixer : model.mixer_configs) count += mixer.python.parameters;
  for (const MixerCost& layer : LayerCosts(model, 1)) count += layer.parameters;
  return count;
}

std::set<FixedStream> FixedStreamsOf(const ModelConfig& model) {
  std::set<FixedStream> streams;
  for (const std::string& name : model.layer_mixers)
    streams.insert(VariantNamed(name).fixed_stream);
  streams.erase(FixedStream::kNone);
  return streams;
}

std::map<std::string, int> VariantVersions(const ModelConfig& model) {
  std::map<std::string, int> versions;
  for (const std::string& name : model.layer_mixers) versions[name] = VariantNamed(name).version;
  return versions;
}

void RequireSameVersions(const RunSpec& run) {
  bool same = run.numerics_version == kNumericsVersion;
  for (const auto& [name, version] : run.variant_versions) {
    const int known = VariantNamed(name).version;
    // A Python variant keeps an earlier version where the later ones would not change its result.
    same &= version <= known && version >= (name == kPythonVariant ? 1 : known);
  }
  if (same) return;
  throw BadInput(
      std::format("the run was planned for other versions of the variants or the numerics than "
                  "ablate {} has; use one release everywhere and submit again",
                  ProductVersion()));
}

const Json& DeclaredOptions(std::string_view variant) {
  static const Json none = Json::object();
  const Json& variants = EngineManifest().at("variant");
  const auto found = variants.find(variant);
  return found != variants.end() && found->contains("options") ? found->at("options") : none;
}

Json OptionsOf(std::string_view variant, const ModelConfig& model) {
  const auto own = std::ranges::find(model.mixer_configs, variant, &MixerConfig::variant);
  return WithDefaults(VariantNamed(variant), model,
                      own == model.mixer_configs.end() ? "{}" : own->options);
}

int64_t SizeOption(const ModelConfig& model, const std::string& name) {
  return OptionsOf(model.mixer_configs.at(0).variant, model).at(name);
}

}  // namespace ablate
