#include "client/sweep/enough_seeds.h"

#include <cstdint>
#include <format>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"
#include "common/study/statistics/sign_flips.h"
#include "common/study/statistics/verdicts.h"

namespace ablate::sweep {
namespace {

void NoteTooFewForMargin(const Design& design, const std::string& metric, int64_t comparisons,
                         int64_t seeds, Notes& notes) {
  double margin = design.search && design.search->metric == metric ? design.search->margin : 0;
  if (design.seed_rule && design.seed_rule->metric == metric) margin = design.seed_rule->margin;
  if (margin == 0) return;
  const int64_t needed = FewestEquivalentPairs(kAlpha / static_cast<double>(comparisons), margin);
  if (seeds >= needed) return;
  notes.Add(
      std::format("too few seeds for a verdict of equivalent on {}: with a margin of {}, that "
                  "takes at least {} "
                  "seeds, and the sweep has {}",
                  metric, margin, needed, seeds));
}

}  // namespace

void NoteTooFewSeeds(const Submission& submission, Notes& notes) {
  const std::string metric = UsualMetric(submission.runs.front().labels);
  if (!TraitsOf(metric).by_sign_flips) return;
  std::set<uint64_t> seeds;
  std::set<std::pair<std::string, std::string>> seen;
  std::vector<CellLabels> rows;
  for (const SweepRun& run : submission.runs) {
    if (run.labels.stage != kVerdictStage) continue;
    seeds.insert(run.spec.seed);
    if (seen.emplace(run.labels.arm, run.labels.grid).second) rows.push_back(run.labels);
  }
  const Design& design = submission.design;
  const std::vector<std::vector<size_t>> references = Counterparts(rows, design.against);
  int64_t comparisons = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!references[i].empty() && references[i].front() != i) ++comparisons;
  }

  const std::optional<SeedRule>& rule = design.seed_rule;
  const int64_t needed =
      FewestSeeds(metric, comparisons, rule ? &Looks::Between(rule->min, rule->max) : nullptr);
  // A rule about another metric may stop every cell at its first look.
  const bool may_stop = rule && rule->metric != metric;
  const int64_t count = may_stop ? rule->min : std::ssize(seeds);
  if (comparisons == 0) return;
  NoteTooFewForMargin(design, metric, comparisons, std::ssize(seeds), notes);
  if (count >= needed) return;
  std::string remedy = "seeds";
  if (rule) {
    const bool min_matters = may_stop || rule->min == rule->max;
    remedy = !min_matters         ? "seeds.max"
             : rule->max < needed ? "seeds.min and seeds.max"
                                  : "seeds.min";
  }
  notes.Add(std::format(
      "too few seeds for a verdict of better or worse on {}: with {} comparison{}, the sign-flip "
      "test needs at least {} seeds, and the sweep {} {}; raise {}",
      metric, comparisons, comparisons == 1 ? "" : "s", needed, may_stop ? "may stop at" : "has",
      count, remedy));
}

}  // namespace ablate::sweep
