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

size_t TrialList::Add(const Cell& cell, const GridPoint& point, const ModelConfig& shape,
                      const std::string& precision, const std::string& device) {
  RunSpec spec{.model = cell.Model(shape),
               .recipe = {.steps = 1, .batch = 1, .precision = precision},
               .numerics_version = kNumericsVersion};
  spec.model.vocabulary = kTrialVocabulary;
  // Files with one text may have different neighbours.
  const auto [entry, is_new] =
      index_by_id_.try_emplace(RunId(spec) + cell.variant->file, trials_.size());
  if (is_new) {
    trials_.push_back({.variant = cell.variant->name,
                       .placement = cell.placement,
                       .grid = cell.Label(point),
                       .file = cell.variant->file,
                       .spec = std::move(spec),
                       .device = device,
                       .evaluation_context = evaluation_context_});
  }
  return entry->second;
}

}  // namespace ablate::sweep
