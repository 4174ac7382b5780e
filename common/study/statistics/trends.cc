#include "common/study/statistics/trends.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "common/base/json.h"
#include "common/study/statistics/metrics.h"

namespace ablate {
namespace {

std::vector<Scaling> GatherRungs(const std::vector<Finding>& findings,
                                 const std::vector<std::optional<double>>& flops,
                                 std::string_view metric, bool by_evaluation) {
  std::vector<Scaling> scalings;
  std::map<std::tuple<std::string, std::string, std::string>, size_t> index;
  for (size_t i = 0; i < findings.size(); ++i) {
    const Cell& cell = findings[i].cell;
    if (cell.labels.rung == "{}" || !IsCompared(cell, metric)) continue;
    if (findings[*cell.baseline].cell.labels.rung != cell.labels.rung) continue;
    const auto [entry, is_new] =
        index.try_emplace({cell.labels.arm, OffTheLadder(cell.labels.grid, cell.labels),
                           by_evaluation ? cell.evaluation : ""},
                          scalings.size());
    if (is_new) scalings.push_back({.point = OffTheLadder(cell.point, cell.labels)});
    scalings[entry->second].rungs.push_back(
        {i, flops[*cell.baseline], flops[i], findings[i].test.difference.mean});
  }
  return scalings;
}

// Those of one arm and of its reference.
struct RungValues {
  double decades = 0;  // Of the reference's FLOPs.
  std::vector<Pair> pairs;
  Pair mean;
};

// At the seeds that have a pair at every rung, so that no rung is helped by an easy seed.
std::vector<RungValues> ValuesAtRungs(const std::vector<Rung>& rungs,
                                      const std::vector<Finding>& findings) {
  std::vector<RungValues> values;
  values.reserve(rungs.size());
  for (const Rung& rung : rungs) values.push_back({.decades = std::log10(*rung.flops)});
  for (const auto& [seed, ignored] : findings[rungs.front().finding].cell.values) {
    std::vector<Pair> pairs;
    for (const Rung& rung : rungs) {
      const Cell& cell = findings[rung.finding].cell;
      const Cell& reference = findings[*cell.baseline].cell;
      if (!cell.values.contains(seed) || !reference.values.contains(seed)) break;
      pairs.push_back({cell.values.at(seed), reference.values.at(seed)});
    }
    if (pairs.size() < rungs.size()) continue;
    for (size_t i = 0; i < rungs.size(); ++i) values[i].pairs.push_back(pairs[i]);
  }
  for (RungValues& rung : values) {
    double count = 0;
    for (const auto& [value, baseline] : rung.pairs) {
      rung.mean.value += (value - rung.mean.value) / ++count;
      rung.mean.baseline += (baseline - rung.mean.baseline) / count;
    }
  }
  return values;
}

int DistinctRungs(const std::vector<Rung>& rungs) {
  int count = 0;
  double last = 0;
  for (const Rung& rung : rungs) {
    if (*rung.flops < kLeastRungRatio * last) continue;
    last = *rung.flops;
    ++count;
  }
  return count;
}

// The slope of a difference is the difference of two slopes, so a seed gives a pair.
void FitLines(const std::vector<RungValues>& rungs, std::string_view metric, const Looks* looks,
              Scaling& scaling) {
  const auto count = static_cast<double>(rungs.size());
  double centre = 0;
  double height = 0;
  for (const RungValues& rung : rungs) {
    centre += rung.decades / count;
    height += (rung.mean.value - rung.mean.baseline) / count;
  }
  double squares = 0;
  for (const RungValues& rung : rungs) squares += std::pow(rung.decades - centre, 2);
  std::vector<Pair> slopes(scaling.seeds);
  for (const RungValues& rung : rungs) {
    const double weight = (rung.decades - centre) / squares;
    for (size_t seed = 0; seed < slopes.size(); ++seed) {
      const Pair& lowest = rungs.front().pairs[seed];
      slopes[seed].value += weight * (rung.pairs[seed].value - lowest.value);
      slopes[seed].baseline += weight * (rung.pairs[seed].baseline - lowest.baseline);
    }
  }
  scaling.test = TestMetric(slopes, metric, 0, looks);
  const Summary plain = TestPairs(slopes).difference;
  scaling.test.difference.interval = looks != nullptr ? looks->IntervalOf(plain) : plain.interval;
  scaling.intercept = height - *scaling.test.difference.mean * centre;
}

std::optional<double> FlopsToReach(double target, const std::vector<RungValues>& rungs,
                                   Direction direction) {
  const auto lead = [&](const RungValues& rung) {
    return (direction == Direction::kHigher ? 1 : -1) * (rung.mean.baseline - target);
  };
  // On a curve that is flat or turns back, one value belongs to several amounts.
  const auto stalls = [&](const RungValues& lower, const RungValues& higher) {
    return lead(higher) <= lead(lower);
  };
  if (std::ranges::adjacent_find(rungs, stalls) != rungs.end()) return std::nullopt;
  const auto reached =
      std::ranges::find_if(rungs, [&](const RungValues& rung) { return lead(rung) >= 0; });
  if (reached == rungs.begin() || reached == rungs.end()) return std::nullopt;
  const RungValues& before = *std::prev(reached);
  const double share = lead(before) / (lead(before) - lead(*reached));
  return std::pow(10, std::lerp(before.decades, reached->decades, share));
}

// What would bend the line, whatever its seeds say.
Reason DoubtOfRungs(const std::vector<Rung>& rungs, const std::vector<Finding>& findings) {
  for (const Rung& rung : rungs) {
    const Finding& finding = findings[rung.finding];
    const Cell& reference = findings[*finding.cell.baseline].cell;
    if (finding.cell.doubt != Doubt::kNone || finding.reason == Reason::kBaselineAtEdge ||
        finding.reason == Reason::kNotMeasured) {
      return finding.reason;
    }
    if (!finding.cell.diverged.empty()) return Reason::kDiverged;
    if (!reference.diverged.empty()) return Reason::kBaselineDiverged;
    if (!rung.flops) return Reason::kNoPairs;  // Its reference has no finished run to tell them.
  }
  return Reason::kNone;
}

void Measure(const std::vector<Finding>& findings, std::string_view metric, const Looks* looks,
             Scaling& scaling) {
  std::vector<Rung>& rungs = scaling.rungs;
  scaling.reason = DoubtOfRungs(rungs, findings);
  if (!std::ranges::all_of(rungs, [](const Rung& rung) { return rung.flops.has_value(); })) return;
  std::ranges::stable_sort(rungs, {}, [](const Rung& rung) { return *rung.flops; });
  const std::vector<RungValues> values = ValuesAtRungs(rungs, findings);
  scaling.seeds = std::ssize(values.front().pairs);
  for (size_t i = 0; i < rungs.size() && scaling.seeds > 0; ++i) {
    rungs[i].difference = values[i].mean.value - values[i].mean.baseline;
  }

  const Direction direction = TraitsOf(metric).direction;
  if (scaling.reason == Reason::kNone && scaling.seeds > 0 && direction != Direction::kNeither) {
    for (size_t i = 0; i < rungs.size(); ++i) {
      rungs[i].matching_flops = FlopsToReach(values[i].mean.value, values, direction);
    }
  }
  if (DistinctRungs(rungs) < kFewestRungs) {
    scaling.reason = Reason::kTooFewRungs;
  } else if (scaling.seeds > 0) {
    FitLines(values, metric, looks, scaling);
  }
}

std::pair<Trend, Reason> TrendOf(const Scaling& scaling, Direction direction) {
  if (scaling.seeds == 0) return {Trend::kUnresolved, Reason::kNoPairs};
  if (scaling.seeds == 1) return {Trend::kUnresolved, Reason::kOnePair};
  if (!scaling.p_adjusted) return {Trend::kUnresolved, Reason::kUnfinished};
  if (*scaling.p_adjusted >= kAlpha) return {Trend::kUnresolved, Reason::kSeedNoise};
  if (direction == Direction::kNeither) return {Trend::kUnresolved, Reason::kNoDirection};
  const bool improves = (*scaling.test.difference.mean > 0) == (direction == Direction::kHigher);
  return {improves ? Trend::kImproves : Trend::kWorsens, Reason::kNone};
}

}  // namespace

std::string OffTheLadder(const std::string& grid, const CellLabels& cell) {
  Json axes = ParseJson(grid, "a grid point");
  const Json rung = ParseJson(cell.rung, "a rung");
  for (const auto& [key, value] : rung.items()) axes.erase(key);
  return DumpJson(axes);
}

std::string_view NameOf(Trend trend) {
  constexpr std::array kNames = {"unresolved", "improves", "worsens"};
  return kNames.at(static_cast<size_t>(trend));
}

std::vector<Scaling> JudgeTrends(const std::vector<Finding>& findings,
                                 const std::vector<std::optional<double>>& flops,
                                 std::string_view metric, const Looks* looks, bool by_evaluation) {
  std::vector<Scaling> scalings = GatherRungs(findings, flops, metric, by_evaluation);
  std::vector<double> family;
  for (Scaling& scaling : scalings) {
    Measure(findings, metric, looks, scaling);
    if (scaling.test.p) family.push_back(*scaling.test.p);
  }
  // As for cells, adaptive seeds keep a place for the tests that are yet to come.
  if (looks != nullptr) family.resize(scalings.size(), 1);
  family = AdjustByHolm(family);
  const auto open = std::ranges::count_if(family, [](double p) { return p >= kAlpha; });

  size_t next = 0;
  for (Scaling& scaling : scalings) {
    if (scaling.test.p) scaling.p_adjusted = family[next++];
    if (scaling.reason != Reason::kNone) continue;
    std::tie(scaling.trend, scaling.reason) = TrendOf(scaling, TraitsOf(metric).direction);
    if (scaling.reason == Reason::kSeedNoise && scaling.seeds < FewestSeeds(metric, open, looks)) {
      scaling.reason = Reason::kTooFewSeeds;
    }
  }
  return scalings;
}

}  // namespace ablate
