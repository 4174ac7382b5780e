#include "client/render/wording.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "client/render/labels.h"
#include "common/base/json.h"
#include "common/study/statistics/metrics.h"

namespace ablate {

std::string TitleOf(const Comparison& comparison) {
  return std::format("{}: {} ({})", comparison.sweep, comparison.metric,
                     DescribeMetric(comparison.metric));
}

std::string VariantLabel(const Cell& cell) {
  if (cell.labels.grid == cell.point) return cell.labels.variant;
  Json own = ParseJson(cell.labels.grid, "a grid point");
  const Json shared = ParseJson(cell.point, "a grid point");
  for (const auto& axis : shared.items()) own.erase(axis.key());
  std::string values;
  const std::string option = "options." + cell.labels.variant + ".";
  for (const auto& [axis, value] : own.items()) {
    values.append(values.empty() ? "" : ", ");
    if (axis.starts_with(option)) values.append(axis, option.size()).append("=");
    values.append(value.is_string() ? value.get<std::string>() : DumpJson(value));
  }
  return std::format("{} ({})", cell.labels.variant, values);
}

std::string VerdictPhrase(const Finding& finding) {
  switch (finding.reason) {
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
    case Reason::kTuningStopped:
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
      return finding.seeds_needed ? std::format("unresolved: ~{} seeds", *finding.seeds_needed)
                                  : std::format("unresolved: >{} seeds", kMaxSeedsNeeded);
  }
  return std::string(NameOf(finding.verdict));
}

std::string MethodName(const Comparison& comparison) {
  return comparison.seed_rule ? "group_sequential_t_holm" : "paired_t_holm";
}

std::string TestName(const Comparison& comparison) {
  return comparison.seed_rule ? "group-sequential paired t test" : "paired t test";
}

std::string SeedRuleNote(const SeedRule& rule) {
  return std::format(
      "adaptive seeds: {} to {}, until {} had a verdict{}; tests and intervals allow for a look "
      "after each",
      rule.min, rule.max, rule.metric,
      rule.margin > 0 ? std::format(" with a margin of {:g}", rule.margin) : "");
}

std::string ParameterExcess(const Comparison& comparison, const Finding& finding) {
  const std::optional<int64_t> own = comparison.ParametersOf(finding);
  const std::optional<int64_t> baseline = comparison.BaselineParametersOf(finding);
  if (!own || !baseline || own == baseline) return "";
  // A unit of a gated MLP's width is 3 * hidden parameters, and rounding is off by half a unit.
  const CellLabels& labels = finding.cell.labels;
  const auto hidden =
      ParseJson(comparison.settings.at(labels), "a run's spec").at("model").value("hidden", 0.0);
  const auto layers = static_cast<double>(std::ranges::count(LayerMap(labels.layer_mixers), '.'));
  const auto excess = static_cast<double>(*own - *baseline);
  if (std::abs(excess) <= 1.5 * hidden * layers) return "";
  const double percent = 100 * excess / static_cast<double>(*baseline);
  return std::abs(percent) < 1 ? std::format("{:+.2g}%", percent)
                               : std::format("{:+.1f}%", percent);
}

std::vector<std::string> ParameterNotes(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Finding& finding : comparison.findings) {
    const std::string excess = ParameterExcess(comparison, finding);
    if (excess.empty()) continue;
    const Cell& cell = finding.cell;
    const std::string point = GridLabel(cell.point);
    notes.push_back(std::format("parameters against the baseline's: {} for {} {}{}{}", excess,
                                VariantLabel(cell), cell.labels.placement, point.empty() ? "" : " ",
                                point));
  }
  return notes;
}

std::vector<std::string> PairingNotes(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Finding& finding : comparison.findings) {
    const auto shared = comparison.shared_initial_values.find(finding.cell.labels);
    if (shared == comparison.shared_initial_values.end() || shared->second >= kFewSharedValues ||
        finding.test.difference.count == 0) {
      continue;
    }
    std::string note =
        std::format("{} shares few initial values with the baseline: {:.0f}% of its attention's",
                    VariantLabel(finding.cell), 100 * shared->second);
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  if (!notes.empty()) notes.emplace_back(kFewSharedRemark);
  if (comparison.by_hardware) {
    notes.emplace_back("the runs had different hardware; each kind has its own rows and pairs");
  }
  return notes;
}

std::vector<std::string> Caveats(const Comparison& comparison) {
  std::vector<std::string> notes = PairingNotes(comparison);
  const auto note_if = [&](bool (*applies)(const Finding&), std::string note) {
    if (std::ranges::any_of(comparison.findings, applies)) notes.push_back(std::move(note));
  };
  notes.insert(notes.end(), comparison.missing_speeds.begin(), comparison.missing_speeds.end());
  if (const std::optional<SeedRule>& rule = comparison.seed_rule) {
    notes.push_back(SeedRuleNote(*rule));
    if (rule->metric != comparison.metric || rule->margin != comparison.margin) {
      notes.emplace_back(
          "this table asks another question, so a cell may have stopped too early for it");
    }
  }
  if (const std::string plain = PlainMetric(comparison.metric); plain != comparison.metric) {
    notes.push_back(std::format("the baseline has no layers to skip, so it shows its {}", plain));
  }
  if (comparison.margin > 0) {
    notes.push_back(std::format("equivalent: within ±{:g} of the baseline, by two one-sided tests",
                                comparison.margin));
  }
  note_if(
      [](const Finding& f) { return f.reason == Reason::kSeedNoise; },
      comparison.margin > 0
          ? "~N seeds: that many in all would probably settle it"
          : "~N seeds: that many in all would probably settle it; --margin X tests equivalence");
  note_if(
      [](const Finding& f) { return f.cell.values.size() == 1 || f.test.difference.count == 1; },
      "one seed gives no interval and no test");
  note_if([](const Finding& f) { return f.test.tied && f.test.p > 0; },
          "where every seed has the same difference, p is the sign test's");
  note_if(
      [](const Finding& f) { return !f.cell.diverged.empty(); },
      "diverged seeds are in no mean or difference, so their side can lose, but not win or draw");
  note_if([](const Finding& f) { return !f.cell.missing.empty(); },
          "missing seeds have not finished, and may change a verdict: ablate status says why");
  note_if(
      [](const Finding& f) { return f.reason == Reason::kNoBaseline; },
      std::format("no baseline: the sweep has no standard runs with the same data, budget and {}",
                  comparison.by_hardware ? "hardware" : "evaluation"));
  return notes;
}

std::vector<std::string> LayerMapNotes(const Comparison& comparison) {
  std::vector<std::string> notes;
  for (const Finding& finding : comparison.findings) {
    const CellLabels& labels = finding.cell.labels;
    if (labels.is_baseline()) continue;
    std::string note = LayerMap(labels.layer_mixers) + "  " + labels.placement;
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  return notes;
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
