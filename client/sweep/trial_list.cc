#include "client/sweep/trial_list.h"

#include "ablate/version.h"
#include "common/core/identity/identity.h"

namespace ablate::sweep {
namespace {

// No mixer sees the vocabulary, so a trial needs no data.
constexpr int64_t kTrialVocabulary = 256;

}  // namespace

TrialList::TrialList(const std::optional<EvalSection>& eval)
    : evaluation_context_(eval && !eval->contexts.empty() ? eval->contexts.rbegin()->first : 0) {}

const Trial& TrialList::Of(const Draft& draft, const Part& part) {
  const Settings& settings = draft.settings;
  RunSpec spec{.model = draft.shape,
               .recipe = {.steps = 1, .batch = 1},
               .numerics_version = kNumericsVersion};
  spec.model.vocabulary = kTrialVocabulary;
  PlaceMixer(spec.model, part.mixer);
  spec.recipe.precision = settings.Get<std::string>("train.precision").value_or(Recipe().precision);
  // Files with one text may have different neighbours.
  const auto [entry, is_new] =
      index_by_id_.try_emplace(RunId(spec) + part.variant->file, trials_.size());
  if (is_new) {
    trials_.push_back({.variant = part.variant->name,
                       .placement = draft.placement,
                       .grid = draft.grid,
                       .file = part.variant->file,
                       .spec = std::move(spec),
                       .device = settings.Get<std::string>("resources.device").value_or("auto"),
                       .evaluation_context = evaluation_context_});
  }
  return trials_[entry->second];
}

}  // namespace ablate::sweep
