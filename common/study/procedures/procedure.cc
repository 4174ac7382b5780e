#include "common/study/procedures/procedure.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// A cell's runs for the verdict join the sweep when its tuning ends, which is in no fixed order.
std::vector<RunResult> InOrderOfTrials(const std::vector<RunResult>& runs) {
  std::map<CellLabels, size_t> cells;
  std::multimap<size_t, const RunResult*> by_cell;
  for (const RunResult& run : runs) {
    by_cell.emplace(cells.try_emplace(Untuned(run.labels), cells.size()).first->second, &run);
  }
  std::vector<RunResult> ordered;
  for (const auto& [cell, run] : by_cell) {
    if (run->labels.stage == kVerdictStage) ordered.push_back(*run);
  }
  return ordered;
}

}  // namespace

std::vector<RunResult> Measured(std::vector<RunResult> runs, const Results& results,
                                const std::string& metric, const Reference& against) {
  if (!results) return runs;
  const Scores own = results(metric);
  const bool under_skip = PlainMetric(metric) != metric;
  const Scores plain = under_skip ? results(PlainMetric(metric)) : Scores();
  for (RunResult& run : runs) {
    const Scores& scores =
        under_skip && !run.labels.has_skip && IsReference(run.labels, against) ? plain : own;
    const auto found = scores.find(run.id);
    if (found == scores.end()) continue;
    run.value = found->second.value;
    run.state = found->second.state;
    run.evaluation = found->second.evaluation;
  }
  return runs;
}

Course Replay(const Design& design, std::vector<RunResult> runs, const Results& results) {
  Course course{.runs = std::move(runs)};
  for (Procedure* procedure : {SearchPlacements, Tune, AdaptSeeds}) {
    procedure(design, results, course);
  }
  return course;
}

std::vector<Finding> Conclude(const Design& design, const Course& course,
                              const std::vector<RunResult>& values, const std::string& metric,
                              double margin, const Reference& against) {
  const std::optional<SeedRule>& rule = design.seed_rule;
  std::vector<Cell> cells = design.tuning ? GroupIntoCells(InOrderOfTrials(values), against, metric)
                                          : GroupIntoCells(values, against, metric);
  if (!rule) return Judge(std::move(cells), metric, margin);
  std::vector<Finding> findings =
      JudgeAtLook(std::move(cells), metric, margin, Looks::Between(rule->min, rule->max));
  for (Finding& finding : findings) {
    const Course::Look& look = course.looks.at(finding.cell.labels);
    if (finding.reason == Reason::kSeedNoise) {
      const int others = course.looks.at(findings[*finding.cell.baseline].cell.labels).seeds;
      if (look.open || finding.test.difference.count < std::min(look.seeds, others)) {
        finding.reason = Reason::kUnfinished;
      }
    }
    // With what later cells hand on, it may pass the test of equivalence too.
    if (against == design.against && metric == rule->metric && margin == rule->margin &&
        finding.verdict == Verdict::kEquivalent &&
        (look.verdict == Verdict::kBetter || look.verdict == Verdict::kWorse)) {
      finding.verdict = look.verdict;
    }
  }
  AddDetails(findings, margin, &Looks::Between(rule->min, rule->max));
  return findings;
}

}  // namespace ablate
