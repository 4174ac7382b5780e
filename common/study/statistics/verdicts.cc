#include "common/study/statistics/verdicts.h"

#include <algorithm>
#include <array>

#include "common/study/statistics/metrics.h"
#include "common/study/statistics/sign_flips.h"

namespace ablate {
namespace {

std::vector<Pair> PairsOf(const Cell& cell, const Cell& baseline) {
  std::vector<Pair> pairs;
  for (const auto& [seed, value] : cell.values) {
    if (const auto other = baseline.values.find(seed); other != baseline.values.end()) {
      pairs.push_back({.value = value, .baseline = other->second});
    }
  }
  return pairs;
}

void AllowForLooks(PairedTest& test, const Looks& looks) {
  const int64_t count = test.difference.count;
  test.difference.interval = looks.IntervalOf(test.difference);
  if (test.p) test.p = looks.Adjust(*test.p / 2, count);
  if (test.p) test.p = std::min(1.0, 2 * *test.p);
  if (test.p_equivalence) test.p_equivalence = looks.Adjust(*test.p_equivalence, count);
}

std::optional<LookRange> RangeOf(const Looks* looks) {
  if (looks == nullptr) return std::nullopt;
  return LookRange{looks->first(), looks->last()};
}

// Adjusts one family of tests, which is filled up to `least_size` with tests that cannot pass.
void Adjust(std::vector<Finding>& findings, size_t least_size,
            std::optional<double> PairedTest::* raw, std::optional<double> Finding::* adjusted) {
  std::vector<double> family;
  for (const Finding& finding : findings) {
    if (finding.test.*raw) family.push_back(*(finding.test.*raw));
  }
  family.resize(std::max(family.size(), least_size), 1);
  family = AdjustByHolm(family);
  size_t next = 0;
  for (Finding& finding : findings) {
    if (finding.test.*raw) finding.*adjusted = family[next++];
  }
}

// The level at which Holm's method tries a family's next test.
double NextLevel(const std::vector<Finding>& findings, std::optional<double> Finding::* adjusted) {
  const auto open = std::ranges::count_if(
      findings, [&](const Finding& finding) { return (finding.*adjusted).value_or(0) >= kAlpha; });
  return kAlpha / std::max(1.0, static_cast<double>(open));
}

bool HasSeed(const Cell& cell, uint64_t seed) {
  return cell.values.contains(seed) || std::ranges::count(cell.diverged, seed) > 0 ||
         std::ranges::count(cell.missing, seed) > 0;
}

// Seeds do not diverge at random. So a side that has lost one can lose, but neither win nor draw.
std::pair<Verdict, Reason> Decide(const Finding& finding, bool baseline_diverged,
                                  Direction direction) {
  const bool diverged = !finding.cell.diverged.empty();
  if (finding.p_equivalence_adjusted.value_or(1) < kAlpha && !diverged && !baseline_diverged) {
    return {Verdict::kEquivalent, Reason::kNone};
  }
  const Summary& difference = finding.test.difference;
  const bool differs = finding.p_adjusted.value_or(1) < kAlpha;
  if (differs && direction != Direction::kNeither) {
    const bool better = (*difference.mean > 0) == (direction == Direction::kHigher);
    if (better && !diverged) return {Verdict::kBetter, Reason::kNone};
    if (!better && !baseline_diverged) return {Verdict::kWorse, Reason::kNone};
  }
  if (diverged) return {Verdict::kUnresolved, Reason::kDiverged};
  if (baseline_diverged) return {Verdict::kUnresolved, Reason::kBaselineDiverged};
  if (difference.count == 0) return {Verdict::kUnresolved, Reason::kNoPairs};
  if (difference.count == 1) return {Verdict::kUnresolved, Reason::kOnePair};
  return {Verdict::kUnresolved, differs ? Reason::kNoDirection : Reason::kSeedNoise};
}

// A search may end at the design of another arm, and then no further seed could tell them apart.
bool HasTheRunsOf(const Cell& cell, const Cell& reference) {
  const CellLabels& own = cell.labels;
  const CellLabels& other = reference.labels;
  const bool is_plain = other.is_baseline() || other.arm == other.variant + "/" + other.placement;
  return own.placement == kSearchPlacement && is_plain && own.point == other.point &&
         own.layer_mixers == other.layer_mixers &&
         (other.is_baseline() || own.grid == other.grid) &&
         (!other.is_tuned() || own.tuned == other.tuned);
}

Reason ReasonWhileUndecided(Doubt doubt) {
  if (doubt == Doubt::kSearching) return Reason::kSearching;
  if (doubt == Doubt::kSearchStopped) return Reason::kSearchStopped;
  return doubt == Doubt::kTuning ? Reason::kTuning : Reason::kTuningStopped;
}

// `looks` is null for a fixed number of seeds.
std::vector<Finding> FindingsOf(std::vector<Cell> cells, std::string_view metric, double margin,
                                const Looks* looks) {
  const MetricTraits traits = TraitsOf(metric);
  const bool under_skip = PlainMetric(metric) != metric;
  std::vector<Finding> findings;
  findings.reserve(cells.size());
  for (Cell& cell : cells) {
    std::string name =
        cell.is_reference && !cell.labels.has_skip ? PlainMetric(metric) : std::string(metric);
    findings.push_back({.cell = std::move(cell), .metric = std::move(name)});
  }
  size_t family_size = 0;
  for (Finding& finding : findings) {
    Cell& cell = finding.cell;
    if (looks != nullptr) cell.summary.interval = looks->IntervalOf(cell.summary);
    if (std::optional<Interval>& interval = cell.summary.interval;
        interval && traits.by_sign_flips) {
      interval = {.low = std::max(interval->low, 0.0), .high = std::min(interval->high, 1.0)};
    }
    if (!IsCompared(cell, metric)) continue;
    const Cell& reference = findings[*cell.baseline].cell;
    finding.test = HasTheRunsOf(cell, reference)
                       ? TestPairs(PairsOf(cell, reference), margin, /*exact=*/true)
                       : TestMetric(PairsOf(cell, reference), metric, margin, looks);
    if (looks != nullptr) ++family_size;
  }
  Adjust(findings, family_size, &PairedTest::p, &Finding::p_adjusted);
  Adjust(findings, family_size, &PairedTest::p_equivalence, &Finding::p_equivalence_adjusted);

  for (Finding& finding : findings) {
    const Cell& cell = finding.cell;
    if (cell.is_reference) {
      finding.verdict = Verdict::kBaseline;
    } else if (IsUndecided(cell.doubt)) {
      finding.verdict = Verdict::kUnresolved;
      finding.reason = ReasonWhileUndecided(cell.doubt);
    } else if (cell.values.empty() && ((cell.diverged.empty() && cell.missing.empty()) ||
                                       (under_skip && !cell.labels.has_skip))) {
      finding.reason = Reason::kNotMeasured;
    } else if (!cell.baseline) {
      finding.reason = cell.in_other_unit ? Reason::kOtherUnit : Reason::kNoBaseline;
    } else if (cell.doubt == Doubt::kAtEdge ||
               findings[*cell.baseline].cell.doubt == Doubt::kAtEdge) {
      finding.verdict = Verdict::kUnresolved;
      finding.reason = cell.doubt == Doubt::kAtEdge ? Reason::kAtEdge : Reason::kBaselineAtEdge;
    } else {
      const bool baseline_diverged = std::ranges::any_of(
          findings[*cell.baseline].cell.diverged,
          [&](uint64_t seed) { return looks == nullptr || HasSeed(cell, seed); });
      std::tie(finding.verdict, finding.reason) =
          Decide(finding, baseline_diverged, traits.direction);
    }
  }
  return findings;
}

}  // namespace

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"", "baseline", "better", "worse", "equivalent", "unresolved"};
  return kNames.at(static_cast<size_t>(verdict));
}

std::string_view NameOf(Reason reason) {
  constexpr std::array kNames = {"",
                                 "not_measured",
                                 "no_baseline",
                                 "other_unit",
                                 "diverged",
                                 "baseline_diverged",
                                 "no_pairs",
                                 "one_pair",
                                 "no_direction",
                                 "seed_noise",
                                 "unfinished",
                                 "tuning",
                                 "tuning_stopped",
                                 "at_edge",
                                 "baseline_at_edge",
                                 "too_few_seeds",
                                 "too_few_rungs",
                                 "searching",
                                 "search_stopped"};
  return kNames.at(static_cast<size_t>(reason));
}

PairedTest TestMetric(std::span<const Pair> pairs, std::string_view metric, double margin,
                      const Looks* looks) {
  const MetricTraits traits = TraitsOf(metric);
  if (traits.by_sign_flips) return TestBySignFlips(pairs, margin, RangeOf(looks));
  PairedTest test = TestPairs(pairs, margin, traits.exact);
  if (looks != nullptr) AllowForLooks(test, *looks);
  return test;
}

int64_t FewestSeeds(std::string_view metric, int64_t comparisons, const Looks* looks) {
  if (!TraitsOf(metric).by_sign_flips) return 2;
  return FewestSignFlipPairs(kAlpha / static_cast<double>(std::max<int64_t>(comparisons, 1)),
                             RangeOf(looks));
}

bool IsCompared(const Cell& cell, std::string_view metric) {
  return !cell.is_reference && cell.baseline &&
         (cell.labels.has_skip || PlainMetric(metric) == metric);
}

std::vector<Finding> Judge(std::vector<Cell> cells, std::string_view metric, double margin) {
  std::vector<Finding> findings = FindingsOf(std::move(cells), metric, margin, nullptr);
  AddDetails(findings, margin, nullptr);
  return findings;
}

std::vector<Finding> JudgeAtLook(std::vector<Cell> cells, std::string_view metric, double margin,
                                 const Looks& looks) {
  return FindingsOf(std::move(cells), metric, margin, &looks);
}

void AddDetails(std::vector<Finding>& findings, double margin, const Looks* looks) {
  const double level = NextLevel(findings, &Finding::p_adjusted);
  const double equivalence_level = NextLevel(findings, &Finding::p_equivalence_adjusted);
  for (Finding& finding : findings) {
    PairedTest& test = finding.test;
    if (test.by_sign_flips) {
      const Cell& reference = findings[*finding.cell.baseline].cell;
      test.difference.interval = SignFlipInterval(PairsOf(finding.cell, reference), RangeOf(looks));
    }
    if (finding.reason != Reason::kSeedNoise) continue;
    finding.seeds_needed = SeedsNeeded(test, level, margin, equivalence_level);
    if (test.by_sign_flips && test.difference.count < FewestSignFlipPairs(level, RangeOf(looks))) {
      finding.reason = Reason::kTooFewSeeds;
    }
  }
}

}  // namespace ablate
