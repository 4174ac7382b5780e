#include "client/render/comparison.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "client/render/equality.h"
#include "client/render/labels.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

using Kind = SheetColumn::Kind;

// How much a sheet gives up to be narrow. Each step includes those before it.
enum class Squeeze { kNothing, kHeadings, kAmounts, kLayerMaps, kMeanIntervals };

Value Low(const Summary& summary) { return summary.interval ? summary.interval->low : Value(); }
Value High(const Summary& summary) { return summary.interval ? summary.interval->high : Value(); }

Value CountOrNull(std::optional<int64_t> count) { return count ? *count : Value(); }

Value FactOrNull(const CellFacts* facts, auto member) {
  if (facts == nullptr) return {};
  const std::optional fact = facts->*member;
  return fact ? Value(*fact) : Value();
}

JsonText SeedList(const std::vector<uint64_t>& seeds) {
  std::string list;
  for (const uint64_t seed : seeds) list += (list.empty() ? "" : ",") + std::to_string(seed);
  return {"[" + list + "]"};
}

SheetEntry Estimate(const Summary& summary, int decimals) {
  if (!summary.mean) return {"-"};
  SheetEntry entry{Rounded(*summary.mean, decimals)};
  if (summary.interval) entry.spread = Rounded(summary.interval->high - *summary.mean, decimals);
  return entry;
}

// The columns, each with its entry for one finding. A sheet takes the longest heading that came
// with an entry that is not empty, and leaves out a column that has none.
std::vector<std::pair<SheetColumn, SheetEntry>> RowOf(const Comparison& comparison,
                                                      const Equality& equality,
                                                      const Finding& finding, int decimals,
                                                      bool by_arm, Squeeze squeeze) {
  const Cell& cell = finding.cell;
  SheetEntry mean = Estimate(cell.summary, decimals);
  // Where seeds either learn or do not, their extremes say more than a t interval does.
  const bool is_split = TraitsOf(comparison.metric).by_sign_flips;
  if (is_split || squeeze >= Squeeze::kMeanIntervals) mean.spread.clear();
  SheetEntry extremes;
  if (is_split && cell.values.size() > 1 && squeeze < Squeeze::kMeanIntervals) {
    const auto [low, high] = std::ranges::minmax(std::views::values(cell.values));
    extremes.text = std::format("{:.2f}-{:.2f}", low, high);
  }
  SheetEntry difference;
  SheetEntry range;  // The sign-flip test's interval is not symmetric.
  SheetEntry p;
  if (finding.verdict != Verdict::kNone && finding.verdict != Verdict::kBaseline) {
    difference = Estimate(finding.test.difference, decimals);
    if (finding.test.difference.mean > 0) difference.text.insert(0, "+");
    const std::optional<Interval>& interval = finding.test.difference.interval;
    if (finding.test.by_sign_flips && interval) {
      difference.spread.clear();
      range.text = std::format("[{:+.{}f}, {:+.{}f}]", interval->low, std::min(decimals, 3),
                               interval->high, std::min(decimals, 3));
    }
    p.text = PValueText(finding.p_adjusted);
  }
  const auto count = [](size_t seeds) { return SheetEntry{seeds ? std::to_string(seeds) : ""}; };
  const bool brief = squeeze >= Squeeze::kHeadings;
  const auto excess = [&](Amount amount) {
    return SheetEntry{squeeze >= Squeeze::kAmounts ? "" : equality.Excess(finding, amount)};
  };
  return {{{by_arm ? "arm" : "variant"}, {by_arm ? ArmLabel(cell) : VariantLabel(cell)}},
          {{"placement"}, {by_arm ? "" : cell.labels.placement}},
          {{"hardware"}, {comparison.by_hardware ? cell.evaluation : ""}},
          {{"layers", Kind::kLayerMap},
           {squeeze >= Squeeze::kLayerMaps ? "" : LayerMap(cell.labels.layer_mixers)}},
          {{comparison.tuned_key, Kind::kNumber}, {TunedLabel(cell)}},
          {{"params", Kind::kNumber}, excess(Amount::kParameters)},
          {{"tokens", Kind::kNumber}, excess(Amount::kTokens)},
          {{"FLOPs", Kind::kNumber}, excess(Amount::kFlops)},
          {{"n", Kind::kNumber}, {std::to_string(cell.values.size())}},
          {{brief ? "div" : "diverged", Kind::kNumber}, count(cell.diverged.size())},
          {{brief ? "mis" : "missing", Kind::kNumber}, count(cell.missing.size())},
          {{mean.spread.empty() ? "mean" : "mean ±95%", Kind::kNumber}, mean},
          {{"min-max", Kind::kNumber}, extremes},
          {{difference.spread.empty() ? "diff" : "diff ±95%", Kind::kNumber}, difference},
          {{"95% interval", Kind::kNumber}, range},
          {{"adj. p", Kind::kNumber}, p},
          {{"verdict"}, {VerdictPhrase(comparison, finding)}}};
}

void DropEmptyColumns(Sheet& sheet) {
  for (auto i = std::ssize(sheet.columns) - 1; i >= 0; --i) {
    if (!sheet.columns[i].heading.empty()) continue;
    sheet.columns.erase(sheet.columns.begin() + i);
    for (SheetSection& section : sheet.sections) {
      for (auto& row : section.rows) row.erase(row.begin() + i);
    }
  }
}

Sheet RowsOf(const Comparison& comparison, const Equality& equality, Squeeze squeeze) {
  Sheet sheet{.title = TitleOf(comparison)};
  const Decimals decimals(comparison.findings);
  const bool by_arm = HasNamedArms(comparison);
  const std::string* point = nullptr;

  for (const Finding& finding : comparison.findings) {
    if (point == nullptr || *point != finding.cell.point) {
      point = &finding.cell.point;
      sheet.sections.push_back({.heading = GridLabel(*point)});
    }
    auto row = RowOf(comparison, equality, finding, decimals.Of(finding.cell), by_arm, squeeze);
    sheet.columns.resize(row.size());
    auto& entries = sheet.sections.back().rows.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      auto& [column, entry] = row[i];
      if (!entry.text.empty() && column.heading.size() > sheet.columns[i].heading.size()) {
        sheet.columns[i] = std::move(column);
      }
      entries.push_back(std::move(entry));
    }
  }
  DropEmptyColumns(sheet);
  return sheet;
}

Sheet SheetOf(const Comparison& comparison, const Equality& equality, Squeeze squeeze) {
  Sheet sheet = RowsOf(comparison, equality, squeeze);
  if (const int64_t tests = CountTests(comparison); tests > 0) {
    sheet.notes.push_back(
        std::format("diff: from {} of the same seed; adj. p: its {}, "
                    "Holm-adjusted over {}",
                    ReferenceName(comparison), TestName(comparison), Counted(tests, "cell")));
  }
  if (std::ranges::any_of(sheet.columns, [](const SheetColumn& column) {
        return column.heading == "div" || column.heading == "mis";
      })) {
    sheet.notes.emplace_back("div: diverged seeds; mis: missing seeds");
  }
  for (std::string& note : equality.Notes(squeeze < Squeeze::kAmounts))
    sheet.notes.push_back(std::move(note));
  if (squeeze >= Squeeze::kMeanIntervals) {
    sheet.notes.emplace_back("the means' intervals do not fit: --format markdown has them");
  }
  for (std::string& note : FindingNotes(comparison)) sheet.notes.push_back(std::move(note));
  sheet.notes.emplace_back(kLayerMapLegend);
  if (squeeze >= Squeeze::kLayerMaps) {
    for (std::string& note : LayerMapNotes(comparison)) sheet.notes.push_back(std::move(note));
  }
  return sheet;
}

}  // namespace

const CellFacts* Comparison::FactsOf(const Finding& finding) const {
  const Doubt doubt = finding.cell.doubt;
  const auto found = facts.find(finding.cell.labels);
  return !IsUndecided(doubt) && found != facts.end() ? &found->second : nullptr;
}

Table ListTable(const Comparison& comparison) {
  Table table;
  for (const Finding& finding : comparison.findings) {
    const Cell& cell = finding.cell;
    const Summary& difference = finding.test.difference;
    const CellFacts* own = comparison.FactsOf(finding);
    const CellFacts* others =
        cell.baseline ? comparison.FactsOf(comparison.findings[*cell.baseline]) : nullptr;
    std::vector<std::pair<const char*, Value>> fields = {
        {"variant", cell.labels.variant},
        {"placement", cell.labels.placement},
        {"grid", JsonText{cell.labels.grid}},
        {"n", std::ssize(cell.values)},
        {"diverged", std::ssize(cell.diverged)},
        {"missing", std::ssize(cell.missing)},
        {"mean", NumberOrNull(cell.summary.mean)},
        {"ci_low", Low(cell.summary)},
        {"ci_high", High(cell.summary)},
        {"pairs", difference.count},
        {"diff", NumberOrNull(difference.mean)},
        {"diff_ci_low", Low(difference)},
        {"diff_ci_high", High(difference)},
        {"p", NumberOrNull(finding.test.p)},
        {"p_adjusted", NumberOrNull(finding.p_adjusted)},
        {"p_equivalence", NumberOrNull(finding.test.p_equivalence)},
        {"p_equivalence_adjusted", NumberOrNull(finding.p_equivalence_adjusted)},
        {"verdict", TextOrNull(std::string(NameOf(finding.verdict)))},
        {"reason", TextOrNull(std::string(NameOf(finding.reason)))},
        {"seeds_needed", CountOrNull(finding.seeds_needed)},
        {"diverged_seeds", SeedList(cell.diverged)},
        {"missing_seeds", SeedList(cell.missing)},
        {"metric", finding.metric},
        {"evaluation", TextOrNull(cell.evaluation)},
        {"layer_mixers", JsonText{cell.labels.layer_mixers}},
        {"parameters", FactOrNull(own, &CellFacts::parameters)},
        {"baseline_parameters", FactOrNull(others, &CellFacts::parameters)},
        {"margin", comparison.margin > 0 ? comparison.margin : Value()},
        {"method", MethodName(comparison)},
        {"shared_initial_values", FactOrNull(own, &CellFacts::shared_initial_values)},
        {"arm", cell.labels.arm},
        {"against", NameOf(comparison.against)},
        {"tuned", JsonText{cell.labels.tuned}},
        {"tokens", FactOrNull(own, &CellFacts::tokens)},
        {"baseline_tokens", FactOrNull(others, &CellFacts::tokens)},
        {"flops", FactOrNull(own, &CellFacts::flops)},
        {"baseline_flops", FactOrNull(others, &CellFacts::flops)},
        {"lr", FactOrNull(own, &CellFacts::lr)},
        {"baseline_lr", FactOrNull(others, &CellFacts::lr)}};
    std::vector<Value>& row = table.rows.emplace_back();
    for (auto& [name, value] : fields) {
      if (table.rows.size() == 1) table.columns.emplace_back(name);
      row.push_back(std::move(value));
    }
  }
  return table;
}

Sheet ListSheet(const Comparison& comparison) {
  return SheetOf(comparison, Equality(comparison), Squeeze::kNothing);
}

Sheet NarrowListSheet(const Comparison& comparison) {
  const Equality equality(comparison);
  for (const Squeeze squeeze :
       {Squeeze::kNothing, Squeeze::kHeadings, Squeeze::kAmounts, Squeeze::kLayerMaps}) {
    if (TerminalWidth(RowsOf(comparison, equality, squeeze)) <= kTerminalColumns) {
      return SheetOf(comparison, equality, squeeze);
    }
  }
  return SheetOf(comparison, equality, Squeeze::kMeanIntervals);
}

}  // namespace ablate
