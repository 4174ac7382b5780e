#include "ablate/run_spec.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "ablate/error.h"
#include "ablate/json.h"

namespace ablate {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PythonMixer, source, parameters)

// NOLINTBEGIN(readability-identifier-naming): the JSON library looks for these names.
void to_json(Json& json, const ModelConfig& model) {
  json = {{"hidden", model.hidden},         {"ffn", model.ffn},
          {"heads", model.heads},           {"kv_heads", model.kv_heads},
          {"context", model.context},       {"vocabulary", model.vocabulary},
          {"qk_norm", model.qk_norm},       {"tie_embeddings", model.tie_embeddings},
          {"rope_theta", model.rope_theta}, {"layer_mixers", model.layer_mixers}};
  if (model.variant_options != "{}") {
    json["variant_options"] = ParseJson(model.variant_options, "the variant's options");
  }
  if (!model.python.source.empty()) json["python"] = model.python;
}

void from_json(const Json& json, ModelConfig& model) {
  json.at("hidden").get_to(model.hidden);
  json.at("ffn").get_to(model.ffn);
  json.at("heads").get_to(model.heads);
  json.at("kv_heads").get_to(model.kv_heads);
  json.at("context").get_to(model.context);
  json.at("vocabulary").get_to(model.vocabulary);
  json.at("qk_norm").get_to(model.qk_norm);
  json.at("tie_embeddings").get_to(model.tie_embeddings);
  json.at("rope_theta").get_to(model.rope_theta);
  json.at("layer_mixers").get_to(model.layer_mixers);
  if (json.contains("variant_options")) {
    model.variant_options = DumpJson(json["variant_options"].get<Json::object_t>());
  }
  if (json.contains("python")) json["python"].get_to(model.python);
}

void to_json(Json& json, const Execution& execution) {
  json = {{"micro_batch", execution.micro_batch},
          {"checkpoint_every", execution.checkpoint_every},
          {"ranks", execution.ranks},
          {"threads", execution.threads},
          {"device", execution.device}};
  if (execution.recompute) json["recompute"] = true;
}

void from_json(const Json& json, Execution& execution) {
  json.at("micro_batch").get_to(execution.micro_batch);
  json.at("checkpoint_every").get_to(execution.checkpoint_every);
  json.at("ranks").get_to(execution.ranks);
  json.at("threads").get_to(execution.threads);
  json.at("device").get_to(execution.device);
  execution.recompute = json.value("recompute", false);
}
// NOLINTEND(readability-identifier-naming)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recipe, steps, batch, lr, warmup, beta1, beta2, weight_decay,
                                   clip, precision)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunSpec, model, recipe, seed, dataset, fixed_tokens,
                                   variant_versions, numerics_version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AttemptSpec, run, execution, attempt, rank,
                                                rendezvous_host, rendezvous_port, dataset_dir,
                                                run_dir, evaluations)

namespace {

// Part of every run's id and checkpoint, so the other specs have a version of their own.
constexpr int kRunSpecFormat = 1;
constexpr int kAttemptFormat = 1;

void Require(bool holds, std::string_view rule) {
  if (!holds) throw BadInput(std::string(rule));
}

void RequireRange(std::string_view name, int64_t value, int64_t low, int64_t high) {
  Require(value >= low && value <= high,
          std::format("{} is {}, but must be from {} to {}", name, value, low, high));
}

void Validate(const RunSpec& spec) {
  Validate(spec.model);
  const Recipe& recipe = spec.recipe;
  RequireRange("steps", recipe.steps, 1, int64_t{1} << 36);
  RequireRange("batch", recipe.batch, 1, 1 << 20);
  Require(recipe.lr > 0 && recipe.warmup >= 0 && recipe.weight_decay >= 0 && recipe.clip >= 0,
          "lr must be above 0, and warmup, weight_decay and clip must not be negative");
  Require(recipe.beta1 >= 0 && recipe.beta1 < 1 && recipe.beta2 >= 0 && recipe.beta2 < 1,
          "betas must be at least 0 and below 1");
  Require(recipe.precision == "float32" || recipe.precision == "bf16",
          "precision must be float32 or bf16");
  Require(spec.fixed_tokens.empty() || std::ssize(spec.fixed_tokens) == spec.model.context,
          "the fixed text must have as many tokens as the context");
  for (const int64_t id : spec.fixed_tokens) {
    RequireRange("a fixed token", id, 0, spec.model.vocabulary - 1);
  }
}

void Validate(const Execution& execution) {
  Require(execution.micro_batch >= 0 && execution.checkpoint_every >= 0,
          "micro_batch and checkpoint_every must not be negative");
  RequireRange("ranks", execution.ranks, 1, 1 << 16);
  RequireRange("threads", execution.threads, 0, 1 << 12);
  Require(execution.device == "auto" || execution.device == "cpu" || execution.device == "cuda",
          "device must be auto, cpu or cuda");
}

void Validate(const AttemptSpec& spec) {
  Validate(spec.run);
  Validate(spec.execution);
  RequireRange("rank", spec.rank, 0, spec.execution.ranks - 1);
  Require(spec.execution.threads > 0 && spec.execution.device != "auto",
          "an attempt needs its threads and its device chosen");
}

std::string WithFormat(Json json, int format) {
  json["format"] = format;
  return DumpJson(json);
}

template <typename Spec>
Spec Parse(std::string_view text, std::string_view what, int newest) {
  const Json json = ParseJson(text, what);
  try {
    Require(json.at("format").get<int>() <= newest,
            std::format("the {} is from a newer ablate; upgrade this one", what));
    Spec spec = json.get<Spec>();
    Validate(spec);
    return spec;
  } catch (const Json::exception& error) {
    throw BadInput(std::format("the {} is malformed: {}", what, error.what()));
  }
}

}  // namespace

bool ModelConfig::is_hybrid() const {
  const auto standard = std::ranges::count(layer_mixers, kStandardVariant);
  return standard > 0 && standard < layers();
}

void Validate(const ModelConfig& model) {
  RequireRange("hidden", model.hidden, 2, 1 << 16);
  RequireRange("ffn", model.ffn, 1, 1 << 20);
  RequireRange("layers", model.layers(), 1, 1 << 10);
  RequireRange("heads", model.heads, 1, model.hidden);
  RequireRange("kv_heads", model.kv_heads, 1, model.heads);
  RequireRange("context", model.context, 1, 1 << 20);
  RequireRange("the vocabulary's size", model.vocabulary, 1, 1 << 24);
  RequireRange("the head size", model.head_size, 0, 1 << 12);
  Require(model.head_size % 2 == 0, "the head size must be even");
  Require(model.head_size > 0 || model.hidden % (2 * model.heads) == 0,
          std::format("hidden ({}) over heads ({}) must be a whole, even number, because rotary "
                      "positions turn pairs of channels",
                      model.hidden, model.heads));
  Require(
      model.heads % model.kv_heads == 0,
      std::format("heads ({}) must be a multiple of kv_heads ({})", model.heads, model.kv_heads));
  Require(std::isfinite(model.rope_theta) && model.rope_theta > 0, "rope_theta must be above 0");
  Require(model.norm_epsilon > 0 && model.norm_epsilon < 1,
          "the norms' epsilon must be between 0 and 1");
  const bool python_layers = std::ranges::count(model.layer_mixers, kPythonVariant) > 0;
  Require(python_layers != model.python.source.empty(),
          "a model has a Python variant's source if, and only if, a layer uses it");
  RequireRange("the Python variant's parameter count", model.python.parameters, 0,
               int64_t{1} << 48);
}

std::string Serialize(const RunSpec& spec) { return WithFormat(spec, kRunSpecFormat); }
std::string Serialize(const Execution& execution) { return WithFormat(execution, kAttemptFormat); }
std::string Serialize(const AttemptSpec& spec) { return WithFormat(spec, kAttemptFormat); }

RunSpec ParseRunSpec(std::string_view text) {
  return Parse<RunSpec>(text, "run spec", kRunSpecFormat);
}
Execution ParseExecution(std::string_view text) {
  return Parse<Execution>(text, "execution spec", kAttemptFormat);
}
AttemptSpec ParseAttemptSpec(std::string_view text) {
  return Parse<AttemptSpec>(text, "attempt spec", kAttemptFormat);
}

}  // namespace ablate
