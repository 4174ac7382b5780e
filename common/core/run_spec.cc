#include "ablate/run_spec.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "ablate/variant_options.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/json_fields.h"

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
struct FieldsOf<ModelConfig> {
  static void Visit(auto& model, auto& field) {
    field("hidden", model.hidden);
    field("ffn", model.ffn);
    field("heads", model.heads);
    field("kv_heads", model.kv_heads);
    field("context", model.context);
    field("vocabulary", model.vocabulary);
    field("qk_norm", model.qk_norm);
    field("tie_embeddings", model.tie_embeddings);
    field("rope_theta", model.rope_theta);
    field("layer_mixers", model.layer_mixers);
    field.AnyObject("variant_options", model.variant_options);
    field.Omitted("python", model.python, {});
  }
};

template <>
struct FieldsOf<Recipe> {
  static void Visit(auto& recipe, auto& field) {
    field("steps", recipe.steps);
    field("batch", recipe.batch);
    field("lr", recipe.lr);
    field("warmup", recipe.warmup);
    field("beta1", recipe.beta1);
    field("beta2", recipe.beta2);
    field("weight_decay", recipe.weight_decay);
    field("clip", recipe.clip);
    field("precision", recipe.precision);
  }
};

template <>
struct FieldsOf<RunSpec> {
  static void Visit(auto& run, auto& field) {
    field("model", run.model);
    field("recipe", run.recipe);
    field("seed", run.seed);
    field("dataset", run.dataset);
    field("fixed_tokens", run.fixed_tokens);
    field("variant_versions", run.variant_versions);
    field("numerics_version", run.numerics_version);
  }
};

template <>
struct FieldsOf<Execution> {
  static void Visit(auto& execution, auto& field) {
    field("micro_batch", execution.micro_batch);
    field("checkpoint_every", execution.checkpoint_every);
    field("ranks", execution.ranks);
    field("threads", execution.threads);
    field("device", execution.device);
    field.Omitted("recompute", execution.recompute, false);
  }
};

template <>
struct FieldsOf<AttemptSpec> {
  static void Visit(auto& spec, auto& field) {
    field("run", spec.run);
    field("execution", spec.execution);
    field.Optional("attempt", spec.attempt);
    field.Optional("rank", spec.rank);
    field.Optional("rendezvous_host", spec.rendezvous_host);
    field.Optional("rendezvous_port", spec.rendezvous_port);
    field.Optional("dataset_dir", spec.dataset_dir);
    field.Optional("run_dir", spec.run_dir);
    field.Optional("evaluations", spec.evaluations);
  }
};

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

// Whether `value` can stand in for an option's default.
bool IsOfKind(const Json& value, const Json& fallback) {
  if (fallback.is_number_integer()) return value.is_number_integer();
  if (fallback.is_number()) return value.is_number();
  return fallback.is_null() || value.type() == fallback.type();
}

// A Python variant takes any options. A built-in one would pass over those that it does not know.
void ValidateOptions(const ModelConfig& model) {
  if (!model.python.source.empty()) return;
  Require(model.python == PythonMixer(), "a Python variant's modules and size need its source");
  if (model.variant_options == "{}") return;
  const Json options = ParseJson(model.variant_options, "the variant's options");
  for (const auto& option : options.items()) {
    const auto takes_it = [&](const std::string& variant) {
      const Json& declared = DeclaredOptions(variant);
      return declared.contains(option.key()) && IsOfKind(option.value(), declared[option.key()]);
    };
    Require(std::ranges::any_of(model.layer_mixers, takes_it),
            std::format("in this ablate no variant of the model takes the option {} with that "
                        "value; use one release of ablate everywhere",
                        option.key()));
  }
}

void Validate(const RunSpec& spec) {
  Validate(spec.model);
  ValidateOptions(spec.model);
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

std::string WithFormat(const auto& spec, int format) {
  Json json = FieldWriter::ToJson(spec);
  json["format"] = format;
  return DumpJson(json);
}

template <typename Spec>
Spec Parse(std::string_view text, std::string_view what, int newest) {
  Json json = ParseJson(text, what);
  const auto format = json.find("format");
  Require(format != json.end() && format->is_number_unsigned() && *format >= 1,
          std::format("the {} is malformed: it has no format version", what));
  Require(*format <= newest, std::format("the {} is from a newer ablate; upgrade this one", what));
  json.erase(format);
  Spec spec;
  FieldReader::FromJson(json, what, spec);
  Validate(spec);
  return spec;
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
