#include "client/sweep/resolve.h"

#include <algorithm>
#include <format>

#include "common/base/text/spelling.h"

namespace ablate::sweep {
namespace {

constexpr int64_t kDefaultContext = 2048;
constexpr int64_t kDefaultBatch = 16;
constexpr int64_t kLongestDefaultWarmup = 2000;

int64_t RequiredSize(const Settings& settings, std::string_view key, const Location& file) {
  const std::optional<int64_t> size = settings.Get<int64_t>(key);
  if (!size) {
    file.Fail(
        std::format("{} is missing; a model needs hidden, layers and heads, or a preset", key));
  }
  return *size;
}

// A budget in tokens is rounded up to whole steps.
int64_t ResolveSteps(const Settings& settings, const Location& file, int64_t step_tokens) {
  const std::optional<int64_t> tokens = settings.Get<int64_t>("train.tokens");
  const std::optional<int64_t> steps =
      tokens ? (*tokens + step_tokens - 1) / step_tokens : settings.Get<int64_t>("train.steps");
  if (!steps) file.Fail("train.steps is missing; give the length of a run in steps or tokens");
  if (*steps > kMaxSteps || (!tokens && *steps > kMaxTokens / step_tokens)) {
    settings.LastOf({"train.steps", "train.tokens"})
        .Fail(std::format("{} steps of {} tokens pass the limit of {} steps or {} tokens",
                          WithCommas(*steps), WithCommas(step_tokens), WithCommas(kMaxSteps),
                          WithCommas(kMaxTokens)));
  }
  return *steps;
}

}  // namespace

ModelConfig ResolveModel(const Settings& settings, const Location& file) {
  ModelConfig model;
  model.hidden = RequiredSize(settings, "model.hidden", file);
  model.layer_mixers.assign(RequiredSize(settings, "model.layers", file),
                            std::string(kStandardVariant));
  model.heads = model.kv_heads = RequiredSize(settings, "model.heads", file);
  model.ffn = settings.Get<int64_t>("model.ffn").value_or(4 * model.hidden);
  model.context = settings.Get<int64_t>("model.context").value_or(kDefaultContext);
  model.vocabulary = 1;
  model.qk_norm = settings.Get<bool>("model.qk_norm").value_or(model.qk_norm);
  model.tie_embeddings = settings.Get<bool>("model.tie_embeddings").value_or(model.tie_embeddings);
  model.rope_theta = settings.Get<double>("model.rope_theta").value_or(model.rope_theta);
  // Each value is in its range, so what can be wrong is how the heads divide.
  settings.LastOf({"model.hidden", "model.heads"}).Blame([&] { Validate(model); });
  model.kv_heads = settings.Get<int64_t>("model.kv_heads").value_or(model.heads);
  settings.LastOf({"model.heads", "model.kv_heads"}).Blame([&] { Validate(model); });
  return model;
}

Recipe ResolveRecipe(const Settings& settings, const Location& file, int64_t context,
                     Notes& notes) {
  Recipe recipe;
  recipe.batch = settings.Get<int64_t>("train.batch").value_or(kDefaultBatch);
  recipe.steps = ResolveSteps(settings, file, recipe.batch * context);
  recipe.lr = settings.Get<double>("train.lr").value_or(recipe.lr);
  recipe.warmup = settings.Get<int64_t>("train.warmup")
                      .value_or(std::min(recipe.steps / 10, kLongestDefaultWarmup));
  if (const std::optional<Betas> betas = settings.Get<Betas>("train.betas")) {
    recipe.beta1 = (*betas)[0];
    recipe.beta2 = (*betas)[1];
  }
  recipe.weight_decay = settings.Get<double>("train.weight_decay").value_or(recipe.weight_decay);
  recipe.clip = settings.Get<double>("train.clip").value_or(recipe.clip);
  recipe.precision = settings.Get<std::string>("train.precision").value_or(recipe.precision);
  if (recipe.warmup > recipe.steps) {
    notes.Add(std::format(
        "train.warmup ({}) is longer than the run ({} steps), so the rate never reaches train.lr",
        WithCommas(recipe.warmup), WithCommas(recipe.steps)));
  }
  return recipe;
}

Execution ResolveExecution(const Settings& settings, int64_t batch) {
  const auto number = [&](std::string_view key, int64_t fallback) {
    return settings.Get<int64_t>(key).value_or(fallback);
  };
  const int64_t ranks = number("resources.ranks", 1);
  if (ranks > batch) {
    settings.LastOf({"train.batch", "resources.ranks"})
        .Fail(std::format("resources.ranks ({}) is more than train.batch ({}), the sequences in a "
                          "step over all ranks; raise the batch or use fewer ranks",
                          WithCommas(ranks), WithCommas(batch)));
  }
  return {.micro_batch = number("train.micro_batch", 0),
          .checkpoint_every = number("train.checkpoint_every", 0),
          .ranks = static_cast<int>(ranks),
          .threads = static_cast<int>(number("resources.threads", 0)),
          .device = settings.Get<std::string>("resources.device").value_or("auto"),
          .recompute = settings.Get<bool>("train.recompute").value_or(false)};
}

}  // namespace ablate::sweep
