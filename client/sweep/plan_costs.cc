#include "client/sweep/plan_costs.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <utility>

#include "common/base/text/spelling.h"
#include "common/study/placed_run.h"
#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"
#include "common/study/surplus.h"

namespace ablate::sweep {
namespace {

// What may become of one cell. Tuning goes outward on one side at most, and one value gets
// verdicts.
struct CellCosts {
  TotalCost search;  // The most that its trials take.
  TotalCost below;
  TotalCost above;
  std::map<std::string, CostRange> verdicts_by_value;
};

// The least and the greatest difference from the first arm, as shares of its amount.
struct Spread {
  double low = 0;
  double high = 0;
  bool is_known = true;
  bool matters = false;

  void Add(Surplus surplus, bool both_are_known) {
    is_known = is_known && both_are_known;
    matters = matters || surplus.matters;
    low = std::min(low, surplus.share);
    high = std::max(high, surplus.share);
  }
};

std::string Percentage(double share) {
  return share == 0 ? "0" : std::format("{:+.{}f}%", 100 * share, std::abs(share) < 0.01 ? 2 : 1);
}

// For each of a search's cells, one run in the cheapest and in the dearest placement. A cost rises
// or falls with the number of standard layers, except that a fixed stream passes all the layers
// below its last reader, so it is enough to try the first layers as the standard ones.
std::map<CellLabels, CostRange> CostsOfPlacements(const Submission& submission) {
  std::map<CellLabels, CostRange> ranges;
  if (!submission.design.search) return ranges;
  for (const SearchedCell& cell : submission.design.search->cells) {
    const SweepRun& pattern = *std::ranges::find(submission.runs, cell.labels, &SweepRun::labels);
    LayerSet standard(pattern.spec.model.layers());
    for (size_t kept = 0; kept <= standard.size(); ++kept) {
      if (kept > 0) standard[kept - 1] = true;
      RunSpec spec = pattern.spec;
      Execution execution = pattern.execution;
      KeepStandard(standard, cell.budget, spec, execution);
      const RunEstimate estimate =
          Estimate(spec, execution, SumOverVariant(cell.budget.python_flops, standard));
      const TotalCost cost{1, estimate.flops, estimate.model_bytes};
      auto& [least, most] = ranges.try_emplace(cell.labels, cost, cost).first->second;
      least = {1, std::min(least.flops, cost.flops), std::min(least.model_bytes, cost.model_bytes)};
      most = {1, std::max(most.flops, cost.flops), std::max(most.model_bytes, cost.model_bytes)};
    }
  }
  return ranges;
}

// A search may end as far from the baseline as its patterns are.
bool IsFarthestPlacement(const CellLabels& labels, const Design& design) {
  if (!IsSearched(labels) || labels.stage != kVerdictStage) return false;
  return !labels.is_tuned() ||
         TunedValue(labels, *design.tuning) == design.tuning->values[design.tuning->first];
}

}  // namespace

std::vector<RunCost> CostsOf(const SweepPlan& plan) {
  const std::vector<SweepRun>& runs = plan.submission.runs;
  std::vector<RunCost> costs;
  std::vector<RunResult> planned;
  std::map<CellLabels, RunEstimate> estimates;  // A cell's seeds cost the same.
  for (size_t i = 0; i < runs.size(); ++i) {
    const SweepRun& run = runs[i];
    const auto [estimate, is_new] = estimates.try_emplace(run.labels);
    if (is_new) estimate->second = Estimate(run.spec, run.execution, plan.facts[i].python_flops);
    costs.push_back({estimate->second, plan.facts[i], !run.spec.model.has_python(), true});
    // A preview's runs may have no ids.
    planned.push_back({.labels = run.labels, .seed = run.spec.seed, .id = std::to_string(i)});
  }
  for (const RunResult& run : Replay(plan.submission.design, std::move(planned)).runs) {
    if (!run.id.empty()) costs[std::stoul(run.id)].in_reserve = false;
  }
  return costs;
}

TotalCost& TotalCost::operator+=(const TotalCost& other) {
  runs += other.runs;
  flops += other.flops;
  model_bytes += other.model_bytes;
  return *this;
}

CostRange CostRangeOf(const Submission& submission, const std::vector<RunCost>& costs) {
  const Design& design = submission.design;
  const std::map<CellLabels, CostRange> placed = CostsOfPlacements(submission);
  std::map<CellLabels, CellCosts> cells;
  CostRange range;
  for (size_t i = 0; i < costs.size(); ++i) {
    const SweepRun& run = submission.runs[i];
    const TotalCost own{1, costs[i].flops, costs[i].model_bytes};
    if (run.labels.stage == kSearchStage) {
      if (!costs[i].in_reserve) range.least += own;
      continue;
    }
    CellCosts& cell = cells[Untuned(run.labels)];
    CostRange cost{own, own};
    if (IsSearched(run.labels)) {
      CellLabels pattern = run.labels;
      pattern.stage = kVerdictStage;
      cost = placed.at(pattern);
      const int64_t trials = kTrialsForEachLayer * run.spec.model.layers();
      const auto times = static_cast<double>(trials);
      cell.search =
          std::max(cell.search, {trials, times * cost.most.flops, times * cost.most.model_bytes});
    }
    if (run.labels.stage == kTuneStage) {
      const Tuning& tuning = *design.tuning;
      const double value = TunedValue(run.labels, tuning);
      const bool is_below = value < tuning.values[tuning.first];
      if (is_below || value > tuning.values[tuning.last]) {
        (is_below ? cell.below : cell.above) += cost.most;
      } else {
        range.least += cost.least;
        range.most += cost.most;
      }
      continue;
    }
    CostRange& verdicts = cell.verdicts_by_value[run.labels.tuned];
    verdicts.most += cost.most;
    if (!design.seed_rule || std::cmp_less(run.spec.seed, design.seed_rule->min))
      verdicts.least += cost.least;
  }
  for (const auto& [labels, cell] : cells) {
    CostRange verdicts = cell.verdicts_by_value.begin()->second;
    for (const auto& [value, at_value] : cell.verdicts_by_value) {
      verdicts = {std::min(verdicts.least, at_value.least), std::max(verdicts.most, at_value.most)};
    }
    range.least += verdicts.least;
    ((range.most += cell.search) += std::max(cell.below, cell.above)) += verdicts.most;
  }
  return range;
}

std::string DescribeWhatIsEqual(const Submission& submission, const std::vector<RunCost>& costs) {
  Spread parameters;
  Spread tokens;
  Spread flops;
  bool has_pair = false;
  std::map<std::string, size_t> first_by_point;
  for (size_t i = 0; i < costs.size(); ++i) {
    const RunCost& cost = costs[i];
    const CellLabels& labels = submission.runs[i].labels;
    if (cost.in_reserve && !IsFarthestPlacement(labels, submission.design)) continue;
    const size_t index = first_by_point.try_emplace(labels.point, i).first->second;
    const RunCost& first = costs[index];
    has_pair = has_pair || labels.arm != submission.runs[index].labels.arm;
    const RunSpec& own = submission.runs[i].spec;
    const RunSpec& other = submission.runs[index].spec;
    parameters.Add(ParameterSurplus({cost.parameters, own.model.hidden, own.model.ffn},
                                    {first.parameters, other.model.hidden, other.model.ffn},
                                    labels.layer_mixers),
                   cost.has_size);
    tokens.Add(TokenSurplus(cost.tokens, first.tokens), cost.has_length);
    flops.Add(FlopSurplus({cost.flops, own.recipe.steps}, {first.flops, other.recipe.steps}),
              cost.has_flops());
  }
  if (!has_pair) return "";

  std::vector<std::string> equal;
  std::vector<std::string> unequal;
  std::vector<std::string> unknown;
  for (const auto& [name, spread] : {std::pair("parameters", parameters),
                                     std::pair("tokens", tokens), std::pair("FLOPs", flops)}) {
    const double most = std::max(-spread.low, spread.high);
    if (!spread.is_known) {
      unknown.emplace_back(name);
    } else if (most == 0) {
      equal.emplace_back(name);
    } else if (!spread.matters) {
      equal.push_back(std::format("{} (within {:.2f}%)", name, std::ceil(1e4 * most) / 100));
    } else {
      unequal.push_back(
          std::format("{} ({} to {})", name, Percentage(spread.low), Percentage(spread.high)));
    }
  }
  return std::format("held equal: {}{}{}", equal.empty() ? "nothing" : Join(equal),
                     unequal.empty() ? "" : "; not equal: " + Join(unequal),
                     unknown.empty() ? "" : "; not known: " + Join(unknown));
}

}  // namespace ablate::sweep
