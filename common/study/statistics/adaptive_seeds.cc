#include "common/study/statistics/adaptive_seeds.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <iterator>
#include <set>

#include "common/base/error.h"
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
          .baseline = cell.baseline};
}

int64_t EndedSeeds(const Cell& cell) { return std::ssize(cell.values) + std::ssize(cell.diverged); }

// Whether a further seed could bring a verdict. A cell that passed either test never goes on, so
// the error rate that it has handed to the others stays theirs.
bool IsWorthASeed(const Finding& finding, const Cell& baseline, const MetricTraits& traits) {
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

AdaptiveSeeds::AdaptiveSeeds(const std::vector<RunResult>& runs, SeedRule rule)
    : rule_(std::move(rule)) {
  std::set<uint64_t> seeds;
  for (const RunResult& run : runs) seeds.insert(run.seed);
  seeds_.assign(seeds.begin(), seeds.end());
  const std::vector<Cell> cells = GroupIntoCells(runs);
  const std::vector<Course> courses = Replay(cells);
  for (size_t i = 0; i < cells.size(); ++i) courses_.try_emplace(cells[i].labels, courses[i]);
}

uint64_t AdaptiveSeeds::LastSeed(int count) const {
  return seeds_[std::min<size_t>(count, seeds_.size()) - 1];
}

std::vector<AdaptiveSeeds::Course> AdaptiveSeeds::Replay(const std::vector<Cell>& cells) const {
  const Looks& looks = Looks::Between(rule_.min, rule_.max);
  const MetricTraits traits = TraitsOf(rule_.metric);
  std::vector<Course> courses;
  courses.reserve(cells.size());
  for (const Cell& cell : cells) {
    courses.push_back({.seeds = rule_.min, .open = IsCompared(cell, rule_.metric)});
  }
  for (int count = rule_.min; std::ranges::any_of(courses, &Course::open); ++count) {
    std::vector<Cell> seen;
    seen.reserve(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      seen.push_back(UpToSeed(cells[i], LastSeed(courses[i].seeds)));
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!courses[i].open) continue;
      if (!seen[i].awaited.empty() || !seen[*seen[i].baseline].awaited.empty()) return courses;
    }
    const std::vector<Finding> findings =
        JudgeAtLook(std::move(seen), rule_.metric, rule_.margin, looks);
    for (size_t i = 0; i < cells.size(); ++i) {
      Course& course = courses[i];
      if (!course.open) continue;
      const Cell& baseline = findings[*cells[i].baseline].cell;
      course.verdict = findings[i].verdict;
      course.open = count < rule_.max && EndedSeeds(findings[i].cell) == count &&
                    EndedSeeds(baseline) == count && IsWorthASeed(findings[i], baseline, traits);
      if (course.open) course.seeds = courses[*cells[i].baseline].seeds = count + 1;
    }
  }
  return courses;
}

bool AdaptiveSeeds::Wants(const RunResult& run) const {
  const auto found = courses_.find(run.labels);
  return found != courses_.end() && run.seed <= LastSeed(found->second.seeds);
}

std::vector<Finding> AdaptiveSeeds::Judge(const std::vector<RunResult>& runs,
                                          std::string_view metric, double margin) const {
  std::vector<RunResult> wanted;
  std::ranges::copy_if(runs, std::back_inserter(wanted),
                       [&](const RunResult& run) { return Wants(run); });
  std::vector<Finding> findings =
      JudgeAtLook(GroupIntoCells(wanted), metric, margin, Looks::Between(rule_.min, rule_.max));
  for (Finding& finding : findings) {
    const Course& course = courses_.at(finding.cell.labels);
    if (finding.reason == Reason::kSeedNoise &&
        (course.open || finding.test.difference.count < course.seeds)) {
      finding.reason = Reason::kUnfinished;
    }
    // With what later cells hand on, it may pass the test of equivalence too.
    if (metric == rule_.metric && margin == rule_.margin &&
        finding.verdict == Verdict::kEquivalent &&
        (course.verdict == Verdict::kBetter || course.verdict == Verdict::kWorse)) {
      finding.verdict = course.verdict;
    }
  }
  EstimateSeedsNeeded(findings, margin);
  return findings;
}

std::vector<bool> RunsWanted(const std::vector<RunResult>& runs, const SeedRule& rule) {
  const AdaptiveSeeds seeds(runs, rule);
  std::vector<bool> wanted;
  wanted.reserve(runs.size());
  for (const RunResult& run : runs) wanted.push_back(seeds.Wants(run));
  return wanted;
}

}  // namespace ablate
