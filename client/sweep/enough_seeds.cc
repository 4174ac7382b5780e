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
#include "common/study/statistics/verdicts.h"

namespace ablate::sweep {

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
  if (comparisons == 0 || std::ssize(seeds) >= needed) return;
  notes.Add(std::format(
      "too few seeds for a verdict of better or worse on {}: with {} comparison{}, the sign-flip "
      "test needs at least {} seeds, and the sweep has {}; raise {}",
      metric, comparisons, comparisons == 1 ? "" : "s", needed, seeds.size(),
      !rule                   ? "seeds"
      : rule->min < rule->max ? "seeds.max"
                              : "seeds.min and seeds.max"));
}

}  // namespace ablate::sweep
