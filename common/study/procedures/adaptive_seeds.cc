#include <algorithm>
#include <cmath>
#include <format>
#include <iterator>
#include <set>

#include "common/base/error.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/metrics.h"

namespace ablate {
namespace {

// As it was before any later seed, but without its summary.
Cell UpToSeed(const Cell& cell, uint64_t last) {
  const auto early = [&](std::vector<uint64_t> seeds) {
    std::erase_if(seeds, [&](uint64_t seed) { return seed > last; });
    return seeds;
  };
  return {.labels = cell.labels,
          .values = {cell.values.begin(), cell.values.upper_bound(last)},
          .diverged = early(cell.diverged),
          .missing = early(cell.missing),
          .awaited = early(cell.awaited),
          .doubt = cell.doubt,
          .is_reference = cell.is_reference,
          .baseline = cell.baseline};
}

int64_t EndedSeeds(const Cell& cell) { return std::ssize(cell.values) + std::ssize(cell.diverged); }

bool IsAwaited(const Cell& cell) {
  return !cell.awaited.empty() || cell.doubt == Doubt::kTuning || cell.doubt == Doubt::kSearching;
}

// Whether a further seed could bring a verdict. A cell that passed either test never goes on, so
// the error rate that it has handed to the others stays theirs.
bool IsWorthASeed(const Finding& finding, const Cell& baseline, const MetricTraits& traits) {
  if (finding.cell.doubt == Doubt::kAtEdge || baseline.doubt == Doubt::kAtEdge) return false;
  if (traits.exact || finding.p_adjusted.value_or(1) < kAlpha ||
      finding.p_equivalence_adjusted.value_or(1) < kAlpha) {
    return false;
  }
  const bool diverged = !finding.cell.diverged.empty();
  const bool baseline_diverged = !baseline.diverged.empty();
  if (!diverged && !baseline_diverged) return true;
  // The side that has diverged can only lose. That is pursued while most seeds give a pair, and the
  // pairs lean that way.
  const Summary& difference = finding.test.difference;
  if (diverged == baseline_diverged || 2 * difference.count <= EndedSeeds(finding.cell)) {
    return false;
  }
  const double gain = traits.direction == Direction::kHigher ? *difference.mean : -*difference.mean;
  return diverged ? gain < 0 : gain > 0;
}

uint64_t LastSeed(const std::vector<uint64_t>& seeds, const Course::Look& look) {
  return seeds.empty() ? 0 : seeds[std::min<size_t>(look.seeds, seeds.size()) - 1];
}

// Of each cell. `seeds` are the sweep's, rising.
std::vector<Course::Look> LastLooks(const std::vector<Cell>& cells,
                                    const std::vector<uint64_t>& seeds, const SeedRule& rule) {
  const MetricTraits traits = TraitsOf(rule.metric);
  std::vector<Course::Look> looks;
  looks.reserve(cells.size());
  for (const Cell& cell : cells) {
    looks.push_back({.seeds = rule.min, .open = IsCompared(cell, rule.metric)});
  }
  for (int count = rule.min; std::ranges::any_of(looks, &Course::Look::open); ++count) {
    std::vector<Cell> seen;
    seen.reserve(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      seen.push_back(UpToSeed(cells[i], LastSeed(seeds, looks[i])));
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!looks[i].open) continue;
      if (IsAwaited(seen[i]) || IsAwaited(seen[*seen[i].baseline])) return looks;
    }
    const std::vector<Finding> findings =
        JudgeAtLook(std::move(seen), rule.metric, rule.margin, Looks::Between(rule.min, rule.max));
    for (size_t i = 0; i < cells.size(); ++i) {
      Course::Look& look = looks[i];
      if (!look.open) continue;
      const Cell& baseline = findings[*cells[i].baseline].cell;
      look.verdict = findings[i].verdict;
      look.open = count < rule.max && EndedSeeds(findings[i].cell) == count &&
                  EndedSeeds(baseline) == count && IsWorthASeed(findings[i], baseline, traits);
      if (look.open) look.seeds = looks[*cells[i].baseline].seeds = count + 1;
    }
  }
  return looks;
}

}  // namespace

void Validate(const SeedRule& rule) {
  if (rule.min < 2) {
    throw BadInput(std::format("seeds: min is {}, but a test needs 2 or more", rule.min));
  }
  if (rule.max < rule.min || rule.max > kMaxAdaptiveSeeds) {
    throw BadInput(std::format("seeds: max is {}, but must be from min ({}) to {}", rule.max,
                               rule.min, kMaxAdaptiveSeeds));
  }
  if (!std::isfinite(rule.margin) || rule.margin < 0) {
    throw BadInput(std::format("seeds: margin is {}, but must be 0 or more", rule.margin));
  }
  if (TraitsOf(rule.metric).direction == Direction::kNeither) {
    throw BadInput(std::format(
        "seeds: no verdict can be about '{}'; name a metric such as val_loss or TASK.acc",
        rule.metric));
  }
}

void AdaptSeeds(const Design& design, const Results& results, Course& course) {
  if (!design.seed_rule) return;
  const SeedRule& rule = *design.seed_rule;
  std::set<uint64_t> distinct;
  for (const RunResult& run : course.runs) {
    if (run.counts_for_verdicts()) distinct.insert(run.seed);
  }
  const std::vector<uint64_t> seeds(distinct.begin(), distinct.end());
  const std::vector<Cell> cells = GroupIntoCells(
      Measured(course.runs, results, rule.metric, design.against), design.against, rule.metric);
  const std::vector<Course::Look> looks = LastLooks(cells, seeds, rule);
  for (size_t i = 0; i < cells.size(); ++i) course.looks.try_emplace(cells[i].labels, looks[i]);
  std::erase_if(course.runs, [&](const RunResult& run) {
    return run.counts_for_verdicts() && run.seed > LastSeed(seeds, course.looks.at(run.labels));
  });
}

}  // namespace ablate
