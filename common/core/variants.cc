#include "ablate/variants.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/core/formula.h"

namespace ablate {
namespace {

constexpr std::string_view kManifest =
#include "variant_manifest.inc"
    ;

FixedStream FixedStreamNamed(const std::string& name) {
  if (name == "none") return FixedStream::kNone;
  if (name == "random_embeddings") return FixedStream::kRandomEmbeddings;
  if (name == "text") return FixedStream::kText;
  throw Error("a variant's fixed_stream must be none, random_embeddings or text, not " + name);
}

std::vector<Variant> ReadManifest() {
  std::vector<Variant> variants;
  for (const Json& entry : ParseJson(kManifest, "the variant manifest")) {
    variants.push_back({.name = entry.at("name"),
                        .version = entry.at("version"),
                        .aliases = entry.value("aliases", std::vector<std::string>()),
                        .relaxes = entry.at("relaxes"),
                        .summary = entry.at("summary"),
                        .fixed_stream = FixedStreamNamed(entry.value("fixed_stream", "none")),
                        .parameters = entry.at("parameters"),
                        .flops = entry.at("flops"),
                        .cache = entry.at("cache"),
                        .activations = entry.at("activations")});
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
          {"kv", model.kv_heads * model.head_dim()},
          {"standard", StandardMixerParameters(model)}};
}

}  // namespace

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
  return (projected + queries) * model.hidden + (model.qk_norm ? 2 * model.head_dim() : biases);
}

MixerCost CostOf(const Variant& variant, const ModelConfig& model, int64_t sequences) {
  const FormulaVariables variables = VariablesOf(model, sequences);
  return {.parameters = std::llround(EvaluateFormula(variant.parameters, variables)),
          .flops = EvaluateFormula(variant.flops, variables),
          .cache = EvaluateFormula(variant.cache, variables),
          .activations = EvaluateFormula(variant.activations, variables)};
}

int64_t CountParameters(const ModelConfig& model) {
  const int64_t embeddings = (model.tie_embeddings ? 1 : 2) * model.vocabulary * model.hidden;
  const int64_t beside_mixer = 3 * model.hidden * model.ffn + 2 * model.hidden;
  int64_t count = embeddings + model.layers() * beside_mixer + model.hidden;
  count += model.python.parameters;
  std::map<std::string_view, int64_t> layers;
  for (const std::string& name : model.layer_mixers) ++layers[name];
  const FormulaVariables variables = VariablesOf(model, 1);
  for (const auto& [name, times] : layers)
    count += times * std::llround(EvaluateFormula(VariantNamed(name).parameters, variables));
  return count;
}

FixedStream FixedStreamOf(const ModelConfig& model) {
  for (const std::string& name : model.layer_mixers) {
    const FixedStream stream = VariantNamed(name).fixed_stream;
    if (stream != FixedStream::kNone) return stream;
  }
  return FixedStream::kNone;
}

}  // namespace ablate
