#include "client/render/scale.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "client/render/arms.h"
#include "client/render/equality.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

const Finding& FindingAt(const Comparison& comparison, const Rung& rung) {
  return comparison.findings[rung.finding];
}

// The reference's FLOPs to match the arm, over the arm's own.
std::optional<double> ComputeRatio(const Rung& rung) {
  if (!rung.matching_flops || !rung.own_flops) return std::nullopt;
  return *rung.matching_flops / *rung.own_flops;
}

// The highest that the reference's curve brackets, or null.
const Rung* MatchedRung(const Scaling& scaling) {
  for (const Rung& rung : std::views::reverse(scaling.rungs)) {
    if (rung.matching_flops) return &rung;
  }
  return nullptr;
}

Json RungsAsJson(const Comparison& comparison, const Scaling& scaling) {
  const auto or_null = [](std::optional<double> number) { return number ? Json(*number) : Json(); };
  Json rungs = Json::array();
  for (const Rung& rung : scaling.rungs) {
    const Finding& finding = FindingAt(comparison, rung);
    rungs.push_back({{"rung", ParseJson(finding.cell.labels.rung, "a rung")},
                     {"flops", or_null(rung.own_flops)},
                     {"baseline_flops", or_null(rung.flops)},
                     {"diff", or_null(rung.difference)},
                     {"matching_flops", or_null(rung.matching_flops)},
                     {"compute_ratio", or_null(ComputeRatio(rung))}});
  }
  return rungs;
}

std::string FlopsText(double flops) { return Rounded(flops, 0, 4); }

SheetEntry SignedEntry(std::optional<double> number, int decimals) {
  if (!number) return {"-"};
  return {(*number > 0 ? "+" : "") + Rounded(*number, decimals)};
}

// The sweep's rungs from the lowest, each with the FLOPs that its reference first has there.
class RungNumbers {
 public:
  RungNumbers(const Comparison& comparison, const std::vector<Scaling>& scalings) {
    for (const Scaling& scaling : scalings) {
      for (const Rung& rung : scaling.rungs) {
        const std::string& label = FindingAt(comparison, rung).cell.labels.rung;
        if (Of(label) > rungs_.size()) rungs_.emplace_back(label, rung.flops.value_or(0));
      }
    }
    std::ranges::stable_sort(rungs_, {}, &Entry::second);
  }

  size_t Of(const std::string& label) const {
    return std::ranges::find(rungs_, label, &Entry::first) - rungs_.begin() + 1;
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    notes.reserve(rungs_.size());
    for (const auto& [label, flops] : rungs_) {
      notes.push_back(std::format("rung {}: {}", Of(label), GridLabel(label)));
    }
    return notes;
  }

 private:
  using Entry = std::pair<std::string, double>;

  std::vector<Entry> rungs_;
};

// Whether the rungs give a probe different settings, and so are different tests.
bool ChangesTheTask(const Comparison& comparison, const Scaling& scaling) {
  std::set<std::string> tasks;
  for (const Rung& rung : scaling.rungs) {
    const CellLabels& labels = FindingAt(comparison, rung).cell.labels;
    if (labels.probe.empty()) return false;
    const Json keys = ParseJson(labels.rung, "a rung");
    Json task = Json::object();
    for (const auto& [key, value] : keys.items()) {
      if (key.starts_with("data.") || key == "model.context") task[key] = value;
    }
    tasks.insert(DumpJson(task));
  }
  return tasks.size() > 1;
}

// Empty until some arm has a slope.
std::string ReachNote(const Comparison& comparison, const std::vector<Scaling>& scalings) {
  std::vector<double> ends;
  double least_span = INFINITY;
  for (const Scaling& scaling : scalings) {
    if (!scaling.test.difference.mean) continue;
    ends.insert(ends.end(), {*scaling.rungs.front().flops, *scaling.rungs.back().flops});
    least_span = std::min(least_span, *scaling.rungs.back().flops / *scaling.rungs.front().flops);
  }
  if (ends.empty()) return "";
  const auto [low, high] = std::ranges::minmax(ends);
  std::string note =
      std::format("{} was trained with {} to {} FLOPs, and a trend says nothing beyond them",
                  ReferenceName(comparison), FlopsText(low), FlopsText(high));
  if (least_span >= 9.95) return note;
  return note + std::format(
                    "; the rungs span as little as {:.1f} times, so a slope for ten times is "
                    "extrapolated",
                    least_span);
}

}  // namespace

bool HasLadder(const Comparison& comparison) {
  return std::ranges::any_of(comparison.findings,
                             [](const Finding& f) { return f.cell.labels.rung != "{}"; });
}

std::vector<Scaling> ScalingsOf(const Comparison& comparison) {
  std::vector<std::optional<double>> flops;
  flops.reserve(comparison.findings.size());
  for (const Finding& finding : comparison.findings) {
    const CellFacts* facts = comparison.FactsOf(finding);
    flops.push_back(facts != nullptr && facts->flops > 0 ? facts->flops : std::nullopt);
  }
  std::vector<Scaling> scalings =
      JudgeTrends(comparison.findings, flops, comparison.metric, LooksOf(comparison.seed_rule),
                  comparison.by_hardware);
  for (Scaling& scaling : scalings) {
    if (!ChangesTheTask(comparison, scaling)) continue;
    for (Rung& rung : scaling.rungs) rung.matching_flops.reset();
  }
  return scalings;
}

std::vector<Scaling> RequireScalings(const Comparison& comparison) {
  if (!HasLadder(comparison)) {
    throw BadInput(std::format(
        "sweep {} has no ladder; --layout scale needs one in its file, as in ladder: "
        "[{{model.hidden: 64, train.tokens: 2M}}, {{model.hidden: 128, train.tokens: 8M}}, ...]",
        Escape(comparison.sweep)));
  }
  std::vector<Scaling> scalings = ScalingsOf(comparison);
  if (scalings.empty()) {
    throw BadInput(std::format(
        "no arm's {} is judged against {} on the arm's own rung, so there is no difference to "
        "follow up the ladder; name an arm with --against",
        Escape(comparison.metric), Quote(NameOf(comparison.against))));
  }
  return scalings;
}

std::string ScalingLabel(const Comparison& comparison, const Scaling& scaling) {
  const Cell& cell = FindingAt(comparison, scaling.rungs.front()).cell;
  return ArmLabel(cell) + (comparison.by_hardware ? " on " + cell.evaluation : "");
}

std::string TrendPhrase(const Scaling& scaling) {
  return scaling.reason == Reason::kNone ? std::string(NameOf(scaling.trend))
                                         : ReasonPhrase(scaling.reason);
}

int64_t CountTrendTests(const Comparison& comparison, const std::vector<Scaling>& scalings) {
  return comparison.trend_tests_left_out +
         std::ranges::count_if(scalings, [&](const Scaling& scaling) {
           return comparison.seed_rule || scaling.p_adjusted;
         });
}

std::vector<std::string> ScaleNotes(const Comparison& comparison,
                                    const std::vector<Scaling>& scalings) {
  const auto has = [&](Reason reason) {
    return std::ranges::count(scalings, reason, &Scaling::reason) > 0;
  };
  const int64_t tests = CountTrendTests(comparison, scalings);
  std::vector<std::string> notes = {
      std::format("slope: the change of the difference from {0} for ten times {0}'s FLOPs, fitted "
                  "to each seed that has all rungs",
                  ReferenceName(comparison)),
      ReachNote(comparison, scalings)};
  if (tests > 0) {
    notes.push_back(std::format("adj. p: the slopes' {}, Holm-adjusted over {}",
                                TestName(comparison), Counted(tests, "arm")));
  }
  if (std::ranges::any_of(
          scalings, [&](const Scaling& scaling) { return ChangesTheTask(comparison, scaling); })) {
    notes.emplace_back(
        "the rungs change the probe too, so a slope is not that of compute alone, and no compute "
        "to match is given");
  }
  if (has(Reason::kTooFewRungs)) {
    notes.push_back(std::format("a trend needs {} rungs whose FLOPs are at least {:.0f}% apart",
                                kFewestRungs, 100 * (kLeastRungRatio - 1)));
  }
  if (has(Reason::kTooFewSeeds)) {
    notes.push_back(
        std::format("too few seeds for a trend: the sign-flip test needs at least {}",
                    FewestSeeds(comparison.metric, tests, LooksOf(comparison.seed_rule))));
  }
  if (has(Reason::kDiverged) || has(Reason::kBaselineDiverged)) {
    notes.emplace_back("the seeds that did not diverge flatter their rung, so they give no trend");
  }
  std::erase(notes, "");
  return notes;
}

Table ScaleTable(const Comparison& comparison, const std::vector<Scaling>& scalings) {
  Table table;
  for (const Scaling& scaling : scalings) {
    const Cell& cell = FindingAt(comparison, scaling.rungs.front()).cell;
    const Summary& slope = scaling.test.difference;
    const Rung* matched = MatchedRung(scaling);
    const Rung match = matched != nullptr ? *matched : Rung();
    std::vector<std::pair<const char*, Value>> fields = {
        {"arm", cell.labels.arm},
        {"grid", JsonText{OffTheLadder(cell.labels.grid, cell.labels)}},
        {"n", scaling.seeds},
        {"slope", NumberOrNull(slope.mean)},
        {"slope_ci_low", slope.interval ? slope.interval->low : Value()},
        {"slope_ci_high", slope.interval ? slope.interval->high : Value()},
        {"p", NumberOrNull(scaling.test.p)},
        {"p_adjusted", NumberOrNull(scaling.p_adjusted)},
        {"trend", std::string(NameOf(scaling.trend))},
        {"reason", TextOrNull(std::string(NameOf(scaling.reason)))},
        {"baseline_flops_low", NumberOrNull(scaling.rungs.front().flops)},
        {"baseline_flops_high", NumberOrNull(scaling.rungs.back().flops)},
        {"matched_rung",
         matched != nullptr ? JsonText{FindingAt(comparison, match).cell.labels.rung} : Value()},
        {"matching_flops", NumberOrNull(match.matching_flops)},
        {"compute_ratio", NumberOrNull(ComputeRatio(match))},
        {"rungs", JsonText{DumpJson(RungsAsJson(comparison, scaling))}},
        {"metric", comparison.metric},
        {"against", NameOf(comparison.against)},
        {"hardware", comparison.by_hardware ? cell.evaluation : Value()},
        {"method", MethodName(comparison)}};
    std::vector<Value>& row = table.rows.emplace_back();
    for (auto& [name, value] : fields) {
      if (table.rows.size() == 1) table.columns.emplace_back(name);
      row.push_back(std::move(value));
    }
  }
  return table;
}

Sheet ScaleSheet(const Comparison& comparison, const std::vector<Scaling>& scalings) {
  constexpr auto kNumber = SheetColumn::Kind::kNumber;
  Sheet sheet{.title = TitleOf(comparison),
              .columns = {{"arm"},
                          {"n", kNumber},
                          {"lowest", kNumber},
                          {"highest", kNumber},
                          {"slope ±95%", kNumber},
                          {"adj. p", kNumber},
                          {"trend"},
                          {"to match"}}};
  const Decimals decimals(comparison.findings);
  const RungNumbers numbers(comparison, scalings);
  std::map<std::string, size_t> sections;
  for (const Scaling& scaling : scalings) {
    const int places = decimals.Of(FindingAt(comparison, scaling.rungs.front()).cell);
    const Summary& slopes = scaling.test.difference;
    SheetEntry slope = SignedEntry(slopes.mean, places);
    if (slopes.interval) slope.spread = Rounded(slopes.interval->high - *slopes.mean, places);
    SheetEntry match{"-"};
    if (const Rung* rung = MatchedRung(scaling); rung != nullptr && ComputeRatio(*rung)) {
      match.text = std::format("{:.3g}x at rung {}", *ComputeRatio(*rung),
                               numbers.Of(FindingAt(comparison, *rung).cell.labels.rung));
    }
    const auto [section, is_new] = sections.try_emplace(scaling.point, sections.size());
    if (is_new) sheet.sections.push_back({.heading = GridLabel(scaling.point)});
    sheet.sections[section->second].rows.push_back(
        {{ScalingLabel(comparison, scaling)},
         {std::to_string(scaling.seeds)},
         SignedEntry(scaling.rungs.front().difference, places),
         SignedEntry(scaling.rungs.back().difference, places),
         slope,
         {PValueText(scaling.p_adjusted)},
         {TrendPhrase(scaling)},
         match});
  }

  const std::string reference = ReferenceName(comparison);
  sheet.notes = {std::format(
      "lowest, highest: the difference from {} at the arm's lowest and highest rung", reference)};
  const auto add = [&](const std::vector<std::string>& notes) {
    sheet.notes.insert(sheet.notes.end(), notes.begin(), notes.end());
  };
  add(ScaleNotes(comparison, scalings));
  sheet.notes.push_back(std::format(
      "to match: the FLOPs that {} needs for the arm's mean, over the arm's own; it is "
      "interpolated, and left out unless its rungs improve one by one and bracket that mean",
      reference));
  add(numbers.Notes());
  add(Equality(comparison).Notes(false));
  add(DesignNotes(comparison));
  if (comparison.seed_rule) add({SeedRuleNote(*comparison.seed_rule)});
  if (std::ranges::any_of(comparison.findings,
                          [](const Finding& f) { return !f.cell.missing.empty(); })) {
    add({"some seeds have not finished, and may change a trend" +
         Advice(comparison, ": ablate status says why")});
  }
  return sheet;
}

}  // namespace ablate
