#include "client/render/wording.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "ablate/json.h"
#include "client/render/labels.h"
#include "common/statistics/metrics.h"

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
  for (const Json& value : own) {
    values.append(values.empty() ? "" : ", ");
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
    case Reason::kMoreSeeds:
      return "unresolved: more to come";
    case Reason::kSeedNoise:
      return finding.seeds_needed ? std::format("unresolved: ~{} seeds", *finding.seeds_needed)
                                  : std::format("unresolved: >{} seeds", kMaxSeedsNeeded);
  }
  return std::string(NameOf(finding.verdict));
}

std::vector<std::string> Caveats(const Comparison& comparison) {
  std::vector<std::string> notes;
  const auto note_if = [&](bool (*applies)(const Finding&), std::string note) {
    if (std::ranges::any_of(comparison.findings, applies)) notes.push_back(std::move(note));
  };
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
  note_if([](const Finding& f) { return f.reason == Reason::kNoBaseline; },
          "no baseline: the sweep has no standard runs with the same data, budget and evaluation");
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
