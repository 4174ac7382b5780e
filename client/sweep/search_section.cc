#include "client/sweep/search_section.h"

#include <algorithm>
#include <string>

#include "common/base/yaml/values.h"
#include "common/study/labels.h"
#include "common/study/procedures/fewest_layers.h"

namespace ablate::sweep {

std::optional<SearchSection> ReadSearchSection(const std::vector<Entry>& entries,
                                               const Settings& settings, const PathFinder& paths,
                                               const std::vector<uint64_t>& verdict_seeds,
                                               std::vector<VariantChoice>& variants) {
  // Far from the seeds of tuning, and from those that a sweep may add later.
  constexpr uint64_t kFirstSeed = 2'000'000;

  const auto variant = std::ranges::find(entries, kSearchVariantKey, &Entry::key);
  if (variant == entries.end()) {
    if (const Setting* other = settings.FindLast({"search.margin", "search.metric"})) {
      other->where.Fail("search.variant is missing; write {variant: mlp, margin: 0.02}");
    }
    return std::nullopt;
  }
  if (variant->value.items.size() > 1) {
    FailExpected(variant->value, kSearchVariantKey, "one variant",
                 "to search for several, write a sweep for each");
  }
  const std::optional<double> margin = settings.Get<double>("search.margin");
  if (!margin) {
    variant->where.Fail(
        "search.margin is missing; it says how much worse than the baseline a placement may be, "
        "as in {variant: mlp, margin: 0.02}");
  }
  SearchSection section{
      .where = variant->where,
      .variant = AddVariant(ReadList(variant->value, kSearchVariantKey).front(), paths, variants),
      .margin = *margin,
      .placement = {.name = std::string(kSearchPlacement),
                    .where = variant->where,
                    .keeps_standard = [](int64_t, int64_t) { return false; }}};
  if (variants[section.variant].name == kStandardVariant) {
    variant->where.Fail("a search puts its variant in place of standard attention; name another");
  }
  for (uint64_t seed = kFirstSeed; std::ssize(section.seeds) < kSearchSeeds; ++seed) {
    if (!std::ranges::binary_search(verdict_seeds, seed)) section.seeds.push_back(seed);
  }
  return section;
}

}  // namespace ablate::sweep
