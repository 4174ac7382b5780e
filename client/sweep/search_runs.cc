#include "client/sweep/search_runs.h"

#include <format>
#include <map>
#include <utility>

#include "ablate/probes.h"
#include "common/core/identity/identity.h"
#include "common/study/placed_run.h"
#include "common/study/procedures/procedure.h"
#include "common/study/statistics/metrics.h"

namespace ablate::sweep {
namespace {

// The design travels in one message of the protocol.
constexpr size_t kMaxSearchBytes = 1 << 20;

}  // namespace

Search SearchOf(const SearchSection& section, std::string metric,
                const std::vector<Candidate>& candidates) {
  Search search{.margin = section.margin, .metric = std::move(metric), .seeds = section.seeds};
  for (const Candidate& candidate : candidates) {
    const CellLabels& labels = candidate.run.labels;
    if (!IsSearched(labels)) continue;
    if (candidate.run.spec.model.layers() > kMaxSearchLayers) {
      section.where.Fail(std::format("a search takes at most {} layers, and this model has {}",
                                     kMaxSearchLayers, candidate.run.spec.model.layers()));
    }
    search.cells.push_back({labels, candidate.budget});
  }
  if (Serialize(Design{.search = search}).size() > kMaxSearchBytes) {
    section.where.Fail(
        std::format("the grid and the tuned values give the search {} cells, which is too many; "
                    "split the sweep",
                    search.cells.size()));
  }
  return search;
}

bool NeedsEvaluation(std::string_view metric) {
  return IsOfTask(metric) && !IsProbeAccuracy(metric);
}

void AddFirstTrials(const std::vector<Candidate>& candidates, SweepPlan& plan) {
  std::vector<SweepRun>& runs = plan.submission.runs;
  std::vector<RunResult> listed;
  listed.reserve(runs.size());
  for (const SweepRun& run : runs) {
    listed.push_back({.labels = run.labels, .seed = run.spec.seed, .id = "listed"});
  }
  std::map<CellLabels, const Candidate*> patterns;
  for (const Candidate& candidate : candidates) patterns[candidate.run.labels] = &candidate;

  std::vector<SweepRun> trials;
  std::vector<RunFacts> facts;
  for (const RunResult& wanted : Replay(plan.submission.design, std::move(listed)).runs) {
    if (!wanted.is_unlisted()) continue;
    CellLabels cell = PatternOf(wanted.labels);
    cell.stage = kVerdictStage;
    const Candidate& pattern = *patterns.at(cell);
    const LayerSet standard = StandardLayersOf(wanted.labels);
    SweepRun& run = trials.emplace_back(pattern.run);
    run.labels = wanted.labels;
    run.spec.seed = wanted.seed;
    if (!NeedsEvaluation(plan.submission.design.search->metric)) run.evaluations.clear();
    KeepStandard(standard, pattern.budget, run.spec, run.execution);
    if (!run.id.empty()) run.id = RunId(run.spec);
    RunFacts& own = facts.emplace_back(pattern.facts);
    if (own.python_flops) own.python_flops = SumOverVariant(pattern.budget.python_flops, standard);
    if (own.python_cache_bytes) {
      own.python_cache_bytes = SumOverVariant(pattern.python_cache_bytes, standard);
    }
  }
  runs.insert(runs.begin(), trials.begin(), trials.end());
  plan.facts.insert(plan.facts.begin(), facts.begin(), facts.end());
}

}  // namespace ablate::sweep
