#include "client/sweep/resolve.h"

#include <cmath>
#include <format>
#include <utility>

#include "ablate/keys.h"
#include "client/sweep/pretrained.h"
#include "common/base/text/spelling.h"

namespace ablate::sweep {
namespace {

// Each key has its setting, or else its default.
template <typename Part>
Part ResolveKeys(const Settings& settings) {
  Part part;
  ForEachKey(part, [&]<typename T>(const Key& key, T& member, const T& fallback) {
    member = settings.Get<T>(key.name).value_or(fallback);
  });
  return part;
}

// A budget in tokens is rounded up to whole steps.
int64_t ResolveSteps(const Settings& settings, const Location& file, int64_t step_tokens) {
  const std::optional<int64_t> tokens = settings.Get<int64_t>("train.tokens");
  const std::optional<int64_t> steps =
      tokens ? (*tokens + step_tokens - 1) / step_tokens : settings.Get<int64_t>("train.steps");
  if (!steps)
    file.Fail("train.steps is missing; give the length of a run in steps, tokens or flops");
  const int64_t most = std::llround(SpecKey("train.steps").range.high);
  if (*steps > most || (!tokens && *steps > kMaxTokens / step_tokens)) {
    settings.FindLast({"train.steps", "train.tokens"})
        ->where.Fail(std::format("{} steps of {} tokens pass the limit of {} steps or {} tokens",
                                 WithCommas(*steps), WithCommas(step_tokens), WithCommas(most),
                                 WithCommas(kMaxTokens)));
  }
  return *steps;
}

}  // namespace

ModelConfig ResolveModel(const Settings& given, const Location& file) {
  const Settings settings = OverPretrained(given);
  for (const char* key : {"model.hidden", "model.layers", "model.heads"}) {
    if (settings.Find(key) != nullptr) continue;
    file.Fail(
        std::format("{} is missing; a model needs hidden, layers and heads, or a preset", key));
  }
  auto model = ResolveKeys<ModelConfig>(settings);
  model.layer_mixers.assign(*settings.Get<int>("model.layers"), std::string(kStandardVariant));
  if (const auto folder = settings.Pretrained()) {
    model.head_size = folder->config().head_size;
    model.norm_epsilon = folder->config().norm_epsilon;
    model.rotary_scaling = folder->config().rotary_scaling;
  }
  // What has no effect keeps its default, so that one design has one id.
  if (model.positions == "none") {
    model.rope_theta = model.default_rope_theta();
    model.rotary_scaling = "{}";
  }
  // Each value is in its range, so what can be wrong is how the heads divide.
  const bool splits = model.hidden % (2 * model.heads) == 0;
  settings.FindLast({"model.heads", splits ? "model.kv_heads" : "model.hidden"})->where.Blame([&] {
    Validate(model);
  });
  return model;
}

Recipe ResolveRecipe(Settings settings, const Location& file, int64_t context, Notes& notes) {
  settings.Set({"train.steps", ResolveSteps(settings, file, BatchOf(settings) * context), file});
  auto recipe = ResolveKeys<Recipe>(settings);
  if (const Setting* betas = settings.Find("train.betas")) {
    recipe.beta1 = betas->value[0];
    recipe.beta2 = betas->value[1];
  }
  if (recipe.schedule != "wsd" && std::exchange(recipe.decay, 0) > 0) {
    notes.Add("train.decay has no effect on runs with the schedule " + recipe.schedule);
  }
  const Setting* last = settings.FindLast({"train.schedule", "train.warmup", "train.decay"});
  (last != nullptr ? last->where : file).Blame([&] { Validate(recipe); });
  if (recipe.warmup > recipe.steps) {
    notes.Add(std::format(
        "train.warmup ({}) is longer than the run ({} steps), so the rate never reaches train.lr",
        WithCommas(recipe.warmup), WithCommas(recipe.steps)));
  }
  return recipe;
}

int64_t BatchOf(const Settings& settings) {
  return settings.Get<int64_t>("train.batch").value_or(Recipe().batch);
}

Execution ResolveExecution(const Settings& settings) {
  const int64_t batch = BatchOf(settings);
  auto execution = ResolveKeys<Execution>(settings);
  if (execution.ranks > batch) {
    settings.FindLast({"train.batch", "resources.ranks"})
        ->where.Fail(
            std::format("resources.ranks ({}) is more than train.batch ({}), the sequences in a "
                        "step over all ranks; raise the batch or use fewer ranks",
                        WithCommas(execution.ranks), WithCommas(batch)));
  }
  return execution;
}

}  // namespace ablate::sweep
