#include "ablate/run_spec.h"

#include <algorithm>
#include <format>
#include <type_traits>

#include "ablate/keys.h"
#include "ablate/probes.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/json_fields.h"
#include "common/base/strings.h"
#include "common/core/mixer_fields.h"
#include "common/core/rotary_scaling.h"

namespace ablate {

template <typename T>
void ValidateKey(const Key& key, const T& value, const T& fallback) {
  if (key.range.Contains(value) || (value == fallback && key.by_default != Key::kRequired)) return;
  throw BadInput(std::format("{} is {}, but must be {}", key.name, value, key.range.Text()));
}

template <typename Part>
void VisitKeys(Part& part, auto& field) {
  ForEachKey(part, [&](const Key& key, auto& member, const auto& fallback) {
    const char* name = &key.name[key.name.find('.') + 1];  // The end of a literal.
    if constexpr (!std::is_const_v<Part>) member = fallback;
    key.always_written ? field(name, member) : field.Omitted(name, member, fallback);
    // At once, since the next key's default may be computed from it.
    if constexpr (!std::is_const_v<Part>) ValidateKey(key, member, fallback);
  });
}

template <>
struct FieldsOf<ModelConfig> {
  static void Visit(auto& model, auto& field) {
    VisitKeys(model, field);
    VisitMixers(model, field);
    field.Omitted("head_size", model.head_size, 0);
    field.Omitted("norm_epsilon", model.norm_epsilon, 1e-6);
    field.AnyObject("rotary_scaling", model.rotary_scaling);
    field.Omitted("init_from", model.init_from, {});
  }
};

template <>
struct FieldsOf<Recipe> {
  static void Visit(auto& recipe, auto& field) { VisitKeys(recipe, field); }
};

template <>
struct FieldsOf<Probe> {
  static void Visit(auto& probe, auto& field) {
    field("name", probe.name);
    field("answers", probe.answers);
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
    field.Omitted("probe", run.probe, {});
  }
};

template <>
struct FieldsOf<Execution> {
  static void Visit(auto& execution, auto& field) { VisitKeys(execution, field); }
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
    field.Omitted("initial_weights", spec.initial_weights, {});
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

void ValidateKeys(const auto& part) {
  ForEachKey(part, [](const Key& key, const auto& value, const auto& fallback) {
    ValidateKey(key, value, fallback);
  });
}

void Validate(const RunSpec& spec) {
  Validate(spec.model);
  Validate(spec.recipe);
  if (spec.probe) Validate(*spec.probe, spec.model);
  Require(!spec.probe || spec.dataset.empty(), "a run has a dataset or a probe, not both");
  Require(spec.fixed_tokens.empty() || std::ssize(spec.fixed_tokens) == spec.model.context,
          "the fixed text must have as many tokens as the context");
  for (const int64_t id : spec.fixed_tokens) {
    RequireRange("a fixed token", id, 0, spec.model.vocabulary - 1);
  }
}

void Validate(const Execution& execution) { ValidateKeys(execution); }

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

bool ModelConfig::has_python() const {
  return std::ranges::count(layer_mixers, kPythonVariant) > 0;
}

void Validate(const ModelConfig& model) {
  ValidateKeys(model);
  RequireRange("model.layers", model.layers(), 1, kMaxLayers);
  RequireRange("the head size", model.head_size, 0, 1 << 12);
  Require(model.head_size % 2 == 0, "the head size must be even");
  Require(model.head_size > 0 || model.hidden % (2 * model.heads) == 0,
          std::format("hidden ({}) over heads ({}) must be a whole, even number, because rotary "
                      "positions turn pairs of channels",
                      model.hidden, model.heads));
  Require(
      model.heads % model.kv_heads == 0,
      std::format("heads ({}) must be a multiple of kv_heads ({})", model.heads, model.kv_heads));
  Require(model.norm_epsilon > 0 && model.norm_epsilon < 1,
          "the norms' epsilon must be between 0 and 1");
  ValidateRotaryScaling(model);
  Require(model.init_from.empty() || IsHex(model.init_from, 64),
          "in a spec, model.init_from must be the digest of the initial weights");
  int64_t without_source = std::ranges::count(model.layer_mixers, kPythonVariant);
  for (const MixerConfig& mixer : model.mixer_configs)
    without_source -= mixer.variant == kPythonVariant ? std::ssize(mixer.layers) : 0;
  Require(without_source == 0, "every Python layer needs its source");
}

void Validate(const Recipe& recipe) {
  ValidateKeys(recipe);
  if (recipe.schedule != "wsd") {
    Require(recipe.decay == 0, "train.decay is only for the schedule wsd");
  } else if (recipe.warmup > recipe.steps - recipe.decay) {
    throw BadInput(std::format(
        "train.warmup ({}) and train.decay ({}) overlap in a run of {} steps; shorten one of them",
        recipe.warmup, recipe.decay, recipe.steps));
  }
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
