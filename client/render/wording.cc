#include "client/render/wording.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "client/render/equality.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "common/base/text/spelling.h"
#include "common/study/placed_run.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// Such as "keeps 2 of 24 layers standard: 2, 5".
std::string KeptLayers(const LayerSet& standard) {
  std::vector<std::string> kept;
  for (size_t layer = 0; layer < standard.size(); ++layer) {
    if (standard[layer]) kept.push_back(std::to_string(layer + 1));
  }
  if (kept.empty()) return "keeps no layer standard";
  if (kept.size() == standard.size()) return "keeps every layer standard, so it is the baseline";
  return std::format("keeps {} of {} layers standard: {}", kept.size(), standard.size(),
                     Join(kept));
}

void AddSearchNotes(const Comparison& comparison, std::vector<std::string>& notes) {
  std::vector<std::string> texts;
  for (const Finding& finding : comparison.findings) {
    const LayerSet standard =
        IsSearched(finding.cell.labels) ? StandardLayersOf(finding.cell.labels) : LayerSet();
    texts.push_back(standard.empty() ? "" : KeptLayers(standard));
  }
  for (const auto& [cell, text] : ByCell(comparison, texts)) {
    notes.push_back(std::format("{} {}", cell, text));
  }
  notes.push_back(std::format(
      "the search is for few standard layers with {} within {:g} of the baseline, on other seeds "
      "than these",
      comparison.search_goal->metric, comparison.search_goal->margin));
}

}  // namespace

std::vector<std::string> SignFlipNotes(const Comparison& comparison) {
  if (!TraitsOf(comparison.metric).by_sign_flips) return {};
  std::vector<std::string> notes;
  int64_t cells = comparison.tests_left_out;
  bool has_too_few = false;
  bool has_interval = false;
  for (const Finding& finding : comparison.findings) {
    cells += IsCompared(finding.cell, comparison.metric) ? 1 : 0;
    has_too_few |= finding.reason == Reason::kTooFewSeeds || finding.reason == Reason::kOnePair;
    has_interval |= finding.test.difference.interval.has_value();
  }
  if (has_too_few) {
    notes.push_back(std::format(
        "too few seeds for better or worse: with {}, the sign-flip test needs at least {}",
        Counted(cells, "comparison"),
        FewestSeeds(comparison.metric, cells, LooksOf(comparison.seed_rule))));
  }
  if (has_interval) {
    notes.emplace_back(
        "an interval of a difference assumes symmetric differences, so it can miss a failure that "
        "none of these seeds had");
  }
  if (comparison.margin > 0 && comparison.margin < 1 && cells > 0) {
    const double ties =
        std::log(kAlpha / static_cast<double>(cells)) / std::log1p(-comparison.margin);
    notes.push_back(std::format(
        "equivalent must rule out rare failures, which takes {:.0f} seeds even if all of them tie",
        std::floor(ties) + 1));
  }
  return notes;
}

std::string TitleOf(const Comparison& comparison) {
  return std::format(
      "{}: {} ({}){}", comparison.sweep, comparison.metric, DescribeMetric(comparison.metric),
      comparison.against == Reference() ? "" : ", against " + AgainstLabel(comparison));
}

std::string ReferenceName(const Comparison& comparison) {
  return comparison.against == Reference() ? "the baseline" : "the reference";
}

std::string ReasonPhrase(Reason reason) {
  switch (reason) {
    case Reason::kNone:
      break;
    case Reason::kNotMeasured:
      return "not measured";
    case Reason::kNoBaseline:
      return "no baseline";
    case Reason::kOtherUnit:
      return "other unit";
    case Reason::kTuning:
      return "unresolved: tuning";
    case Reason::kSearching:
      return "unresolved: searching";
    case Reason::kTuningStopped:
    case Reason::kSearchStopped:
      return "unresolved: a trial is missing";
    case Reason::kAtEdge:
      return "unresolved: at the edge";
    case Reason::kBaselineAtEdge:
      return "unresolved: base at the edge";
    case Reason::kDiverged:
      return "unresolved: diverged";
    case Reason::kBaselineDiverged:
      return "unresolved: base diverged";
    case Reason::kNoPairs:
      return "unresolved: no pair yet";
    case Reason::kOnePair:
      return "unresolved: one seed";
    case Reason::kNoDirection:
      return "unresolved: differs";
    case Reason::kUnfinished:
      return "unresolved: unfinished";
    case Reason::kSeedNoise:
      return "unresolved";
    case Reason::kTooFewSeeds:
      return "unresolved: too few seeds";
    case Reason::kTooFewRungs:
      return "unresolved: too few rungs";
  }
  return "";
}

std::string VerdictPhrase(const Comparison& comparison, const Finding& finding) {
  if (finding.reason == Reason::kNone) return std::string(NameOf(finding.verdict));
  if (!finding.lacks_seeds() || !comparison.advises) return ReasonPhrase(finding.reason);
  return finding.seeds_needed ? std::format("unresolved: ~{} seeds", *finding.seeds_needed)
                              : std::format("unresolved: >{} seeds", kMaxSeedsNeeded);
}

std::string MethodName(const Comparison& comparison) {
  if (TraitsOf(comparison.metric).by_sign_flips) {
    return comparison.seed_rule ? "group_sequential_sign_flip_holm" : "sign_flip_holm";
  }
  return comparison.seed_rule ? "group_sequential_t_holm" : "paired_t_holm";
}

std::string TestName(const Comparison& comparison) {
  return std::format("{}{} test", comparison.seed_rule ? "group-sequential " : "",
                     TraitsOf(comparison.metric).by_sign_flips ? "sign-flip" : "paired t");
}

const Looks* LooksOf(const std::optional<SeedRule>& rule) {
  return rule ? &Looks::Between(rule->min, rule->max) : nullptr;
}

int64_t CountTests(const Comparison& comparison) {
  return comparison.tests_left_out +
         std::ranges::count_if(comparison.findings, [&](const Finding& finding) {
           return comparison.seed_rule ? IsCompared(finding.cell, comparison.metric)
                                       : finding.p_adjusted.has_value();
         });
}

std::string SeedRuleNote(const SeedRule& rule) {
  return std::format(
      "adaptive seeds: {} to {}, until {} had a verdict{}; tests and intervals allow for a look "
      "after each",
      rule.min, rule.max, rule.metric,
      rule.margin > 0 ? std::format(" with a margin of {:g}", rule.margin) : "");
}

std::vector<std::string> PairingNotes(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Finding& finding : comparison.findings) {
    const CellFacts* facts = comparison.FactsOf(finding);
    const double shared = facts == nullptr ? 1 : facts->shared_initial_values.value_or(1);
    if (shared >= kFewSharedValues || finding.test.difference.count == 0) continue;
    std::string note =
        std::format("{} shares few initial values with the baseline: {:.0f}% of its attention's",
                    VariantLabel(finding.cell), 100 * shared);
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  if (!notes.empty() && comparison.advises) notes.emplace_back(kFewSharedRemark);
  if (comparison.tests_left_out > 0) {
    notes.push_back(std::format("the adjustment also covers {} that {} not shown",
                                Counted(comparison.tests_left_out, "cell"),
                                comparison.tests_left_out == 1 ? "is" : "are"));
  }
  if (comparison.by_hardware) {
    notes.emplace_back("the runs had different hardware; each kind has its own rows and pairs");
  }
  return notes;
}

std::vector<std::string> DesignNotes(const Comparison& comparison) {
  const auto any_has = [&](Doubt doubt) {
    return std::ranges::any_of(comparison.findings,
                               [&](const Finding& f) { return f.cell.doubt == doubt; });
  };
  std::vector<std::string> notes;
  if (const Reference& against = comparison.against; against != Reference()) {
    notes.push_back(std::format("the reference is {}{}",
                                against.axis.empty() ? "" : "the same arm at ",
                                AgainstLabel(comparison)));
  }
  if (const std::string& key = comparison.tuned_key; !key.empty()) {
    notes.push_back(
        std::format("each arm has its own best {}, chosen on other seeds than these", key));
    std::vector<std::string> at_edge;
    at_edge.reserve(comparison.findings.size());
    for (const Finding& finding : comparison.findings)
      at_edge.emplace_back(finding.cell.doubt == Doubt::kAtEdge ? "edge" : "");
    std::vector<std::string> cells;
    for (const auto& [cell, text] : ByCell(comparison, at_edge)) cells.push_back(cell);
    if (!cells.empty()) {
      notes.push_back(std::format(
          "the best {} of {} is at the edge of those tried, so a better one may lie "
          "beyond{}",
          key, ListedInNote(comparison, cells), Advice(comparison, "; widen the list under tune")));
    }
    if (any_has(Doubt::kTuning)) notes.emplace_back("an arm without a value is still tuning");
    if (any_has(Doubt::kTuningStopped))
      notes.push_back("a trial has failed or was cancelled, which stops its arm" +
                      Advice(comparison, ": ablate status says why"));
  }
  if (comparison.search_goal) AddSearchNotes(comparison, notes);
  if (any_has(Doubt::kSearchStopped)) {
    notes.push_back("a trial has failed or was cancelled, which stops its search" +
                    Advice(comparison, ": ablate status says why"));
  }
  if (comparison.has_several_units) {
    notes.push_back("the runs differ in their tokenizer or validation text, so no loss is shown" +
                    Advice(comparison, "; --only KEY=VALUE shows those of one kind"));
  }
  return notes;
}

std::vector<std::string> Caveats(const Comparison& comparison) {
  std::vector<std::string> notes = Equality(comparison).Notes(false);
  for (std::string& note : FindingNotes(comparison)) notes.push_back(std::move(note));
  return notes;
}

std::vector<std::string> FindingNotes(const Comparison& comparison) {
  std::vector<std::string> notes = DesignNotes(comparison);
  for (std::string& note : PairingNotes(comparison)) notes.push_back(std::move(note));
  const auto note_if = [&](bool (*applies)(const Finding&), std::string note) {
    if (std::ranges::any_of(comparison.findings, applies)) notes.push_back(std::move(note));
  };
  for (const std::string& note : comparison.missing_speeds) {
    notes.push_back(note + Advice(comparison,
                                  ": to measure it, train the sweep in a new --dir with --slots "
                                  "set to the number of GPUs"));
  }
  if (const std::optional<SeedRule>& rule = comparison.seed_rule) {
    notes.push_back(SeedRuleNote(*rule));
    if (rule->metric != comparison.metric || rule->margin != comparison.margin ||
        !comparison.is_own_reference) {
      notes.emplace_back(
          "this table asks another question, so a cell may have stopped too early for it");
    }
  }
  const std::string reference = ReferenceName(comparison);
  if (std::ranges::count(comparison.findings, comparison.metric, &Finding::metric) <
      std::ssize(comparison.findings)) {
    notes.push_back(std::format("{} has no layers to skip, so it shows its {}", reference,
                                PlainMetric(comparison.metric)));
  }
  if (comparison.margin > 0) {
    notes.push_back(std::format("equivalent: within ±{:g} of {}, by two one-sided tests",
                                comparison.margin, reference));
  }
  for (std::string& note : SignFlipNotes(comparison)) notes.push_back(std::move(note));
  if (comparison.advises) {
    note_if(
        [](const Finding& f) { return f.lacks_seeds(); },
        comparison.margin > 0
            ? "~N seeds: that many in all would probably settle it"
            : "~N seeds: that many in all would probably settle it; --margin X tests equivalence");
  }
  note_if(
      [](const Finding& f) { return f.cell.values.size() == 1 || f.test.difference.count == 1; },
      "one seed gives no interval and no test");
  note_if([](const Finding& f) { return f.test.tied && f.test.p > 0 && !f.test.by_sign_flips; },
          "where every seed has the same difference, p is the sign test's");
  note_if(
      [](const Finding& f) { return !f.cell.diverged.empty(); },
      "diverged seeds are in no mean or difference, so their side can lose, but not win or draw");
  note_if([](const Finding& f) { return !f.cell.missing.empty(); },
          "missing seeds have not finished, and may change a verdict" +
              Advice(comparison, ": ablate status says why"));
  note_if([](const Finding& f) { return f.reason == Reason::kNoBaseline; },
          std::format("no baseline: the sweep has no {} with the same data, budget and {}",
                      comparison.against == Reference() ? "standard runs" : "runs of the reference",
                      comparison.by_hardware ? "hardware" : "evaluation"));
  note_if([](const Finding& f) { return f.reason == Reason::kOtherUnit; },
          "other unit: its tokens are another tokenizer's or another text's than the reference's");
  return notes;
}

std::vector<std::string> LayerMapNotes(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Finding& finding : comparison.findings) {
    const CellLabels& labels = finding.cell.labels;
    if (labels.variant == kStandardVariant || labels.layer_mixers == "[]") continue;
    std::string note = LayerMap(labels.layer_mixers) + "  " +
                       (IsNamedArm(finding.cell) ? VariantLabel(finding.cell) : labels.placement);
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  return notes;
}

std::string PValueText(std::optional<double> p) {
  if (!p) return "-";
  if (*p < 0.001) return "<0.001";
  // Rounding must not carry it across the threshold.
  return Rounded(*p < kAlpha ? std::min(*p, kAlpha - 0.001) : *p, 3);
}

std::string Rounded(double number, int decimals, int most_digits) {
  if (std::abs(number) < std::pow(10, most_digits)) return std::format("{:.{}f}", number, decimals);
  std::string text = std::format("{:.2e}", number);
  if (const size_t sign = text.find('+'); sign != std::string::npos) {
    text.erase(sign, text[sign + 1] == '0' ? 2 : 1);
  }
  return text;
}

Decimals::Decimals(const std::vector<Finding>& findings) {
  std::vector<double> sizes;
  for (const Finding& finding : findings) {
    const double size = std::abs(finding.cell.summary.mean.value_or(0));
    if (size > 0) sizes.push_back(size);
  }
  std::ranges::sort(sizes);
  if (!sizes.empty()) typical_ = sizes[(sizes.size() - 1) / 2];
}

int Decimals::Of(const Cell& cell) const {
  const auto decimals = [](double size) {
    return std::clamp(4 - static_cast<int>(std::floor(std::log10(size))), 0, 4);
  };
  const double size = std::abs(cell.summary.mean.value_or(typical_));
  return decimals(size == 0 || (size < 10 * typical_ && size > typical_ / 10) ? typical_ : size);
}

}  // namespace ablate
