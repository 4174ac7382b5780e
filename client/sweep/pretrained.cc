#include "client/sweep/pretrained.h"

#include <algorithm>
#include <format>
#include <optional>
#include <string>

#include "client/sweep/cells.h"
#include "client/sweep/sweep_file.h"
#include "common/base/cache_directory.h"
#include "common/base/text/spelling.h"

namespace ablate::sweep {
namespace {

void RefuseOtherSize(const Settings& settings, const Setting& size, const Json& own) {
  const Setting& folder = *settings.Find(kInitFromKey);
  const Setting* preset = settings.Find("model.preset");
  size.where.Fail(std::format(
      "{} is {}, but {} has {}, and model.init_from (at {}) takes the sizes from there; remove {}",
      size.key, DumpJson(size.value), Escape(folder.paths.front().text), DumpJson(own),
      folder.where.Text(), preset != nullptr ? preset->key : size.key));
}

// A run has the mixers that its arm names, whatever the folder has.
void NoteLostVariants(const Draft& draft, const PretrainedModel& folder, Notes& notes) {
  const auto standard = std::ranges::find_if(draft.parts, &Part::is_standard);
  if (standard == draft.parts.end()) return;
  const auto is_variant = [&](int64_t layer) {
    return folder.config().layer_mixers[layer] != kStandardVariant;
  };
  if (std::ranges::none_of(standard->mixer.layers, is_variant)) return;
  notes.Add(std::format(
      "{} has layers of a variant, which become standard attention in the baseline and wherever an "
      "arm names no variant; `ablate plan` lists the tensors that are new",
      folder.dir().string()));
}

}  // namespace

std::shared_ptr<const PretrainedModel> PretrainedFolders::Open(const Setting& init_from) {
  const std::filesystem::path dir = paths_.FindFolder(init_from.paths.front(), init_from.key);
  std::shared_ptr<const PretrainedModel>& model = models_[dir];
  if (model == nullptr) {
    model = init_from.where.Blame(
        [&] { return std::make_shared<const PretrainedModel>(dir, DefaultCacheDirectory()); });
  }
  return model;
}

Settings OverPretrained(const Settings& settings) {
  const std::shared_ptr<const PretrainedModel> folder = settings.Pretrained();
  if (folder == nullptr) return settings;
  const ModelConfig& model = folder->config();
  Json values = {{"model.hidden", model.hidden},
                 {"model.ffn", model.ffn},
                 {"model.layers", model.layers()},
                 {"model.heads", model.heads},
                 {"model.kv_heads", model.kv_heads}};
  for (const auto& [key, size] : values.items()) {
    const Setting* given = settings.Find(key);
    if (given != nullptr && given->value != size) RefuseOtherSize(settings, *given, size);
  }
  // A published model's context is the most that it takes, and far too long to train on by default.
  values.update(Json{{"model.context", std::min(model.context, ModelConfig().context)},
                     {"model.qk_norm", model.qk_norm},
                     {"model.qkv_bias", model.qkv_bias},
                     {"model.tie_embeddings", model.tie_embeddings},
                     {"model.positions", model.positions},
                     {"model.rope_theta", model.rope_theta}});
  return settings.Over(values, settings.Find(kInitFromKey)->where);
}

void CheckAgainstPretrained(const SweepFile& sweep, const Draft& draft, Notes& notes) {
  const std::shared_ptr<const PretrainedModel> folder = draft.settings.Pretrained();
  if (folder == nullptr) return;
  const Location& where = draft.settings.Find(kInitFromKey)->where;
  if (sweep.match) {
    sweep.match->Fail(
        std::format("match: parameters would change model.ffn, and so lose every feed-forward part "
                    "of model.init_from (at {}); remove match",
                    where.Text()));
  }
  for (const Part& part : draft.parts) {
    if (!part.variant->is_python() || draft.shape.rotary_scaling == "{}") continue;
    where.Fail(std::format(
        "{} scales its rotary positions, which is not implemented for a Python variant such as {}; "
        "use a built-in variant, or a model without rope_scaling",
        folder->dir().string(), part.variant->name));
  }
  if (draft.shape.context > folder->config().context) {
    notes.Add(std::format("model.context ({}) is longer than the {} that {} was made for",
                          WithCommas(draft.shape.context), WithCommas(folder->config().context),
                          folder->dir().string()));
  }
  if (const std::optional<int64_t> ids = draft.settings.Get<int64_t>("data.vocabulary");
      ids && draft.settings.Find("data.probe") != nullptr && ids != folder->config().vocabulary) {
    notes.Add(std::format("the probe has other ids than {}, so the embedding starts from the seed",
                          folder->dir().string()));
  }
  NoteLostVariants(draft, *folder, notes);
}

int64_t ModelVocabulary(const Settings& settings, int64_t ids) {
  const std::shared_ptr<const PretrainedModel> folder = settings.Pretrained();
  // A probe's vocabulary is part of its task.
  if (folder == nullptr || settings.Find("data.probe") != nullptr) return ids;
  if (ids <= folder->config().vocabulary) return folder->config().vocabulary;
  settings.Find(kInitFromKey)
      ->where.Fail(std::format(
          "the tokenizer has {} ids, but {} has embeddings for only {}; use the tokenizer that it "
          "was trained with, or save it again after resize_token_embeddings",
          WithCommas(ids), folder->dir().string(), WithCommas(folder->config().vocabulary)));
}

void TokenizerAgreement::Require(const Settings& settings, const std::filesystem::path& tokenizer) {
  const std::shared_ptr<const PretrainedModel> folder = settings.Pretrained();
  if (folder == nullptr || tokenizer.empty() || agreed_.contains({folder->dir(), tokenizer}))
    return;
  const std::string dir = folder->dir().string();
  const Location& where = settings.Find(kInitFromKey)->where;
  if (!folder->has_tokenizer()) {
    notes_.Add(dir + " has no tokenizer.json, so the data's tokenizer is taken to be its own");
  } else if (!where.Blame([&] { return folder->AgreesWith(tokenizer); })) {
    where.Fail(std::format(
        "the tokenizer of {0} is not that of the data, so its embeddings would stand for other "
        "tokens; {1} {0}/tokenizer.json",
        dir,
        settings.Find("data.dataset") != nullptr ? "prepare data.dataset with"
                                                 : "set data.tokenizer to"));
  }
  agreed_.emplace(folder->dir(), tokenizer);
}

}  // namespace ablate::sweep
