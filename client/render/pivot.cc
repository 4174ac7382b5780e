#include "client/render/pivot.h"

#include <algorithm>
#include <format>
#include <map>
#include <tuple>
#include <utility>

#include "client/render/equality.h"
#include "client/render/labels.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

// In the paper's order.
const std::vector<PivotColumn> kPaperColumns = {{"arc_easy.acc", "ARC-E"},
                                                {"boolq.acc", "BoolQ"},
                                                {"copa.acc", "COPA"},
                                                {"piqa.acc", "PIQA"},
                                                {"sciq.acc", "SciQ"},
                                                {"rte.acc", "RTE"},
                                                {"hellaswag.acc", "HellaS."},
                                                {"average.acc", "Avg."},
                                                {"wikitext.word_perplexity", "Wiki ppl"},
                                                {"lambada_openai.perplexity", "LMB ppl"},
                                                {"lambada_openai.acc", "LMB acc"}};

std::string MarkOf(const Finding& finding, const Reference& against) {
  std::string mark = finding.cell.is_reference && against != Reference() ? "r" : "";
  if (finding.verdict == Verdict::kBetter) mark = "b";
  if (finding.verdict == Verdict::kWorse) mark = "w";
  if (finding.verdict == Verdict::kEquivalent) mark = "=";
  if (!finding.cell.diverged.empty()) mark += '!';
  if (!finding.cell.missing.empty()) mark += '*';
  return mark;
}

// How a column writes its numbers.
struct Digits {
  int decimals = 0;
  int most_digits = 6;
  double factor = 1;

  std::string Of(double number) const { return Rounded(factor * number, decimals, most_digits); }
};

// Gathers entries into rows, which it orders by point, then by rank, then as they came.
class PivotBuilder {
 public:
  PivotBuilder(Pivot pivot, const Comparison& comparison)
      : pivot_(std::move(pivot)),
        against_(comparison.against),
        reference_(ReferenceName(comparison)) {}

  void Add(PivotRow head, int rank, size_t column, const Finding& finding, const Digits& digits) {
    if (finding.reason == Reason::kNotMeasured) return;
    const Summary& summary = finding.cell.summary;
    SheetEntry shown = {.text = summary.mean ? digits.Of(*summary.mean) : "-",
                        .mark = MarkOf(finding, against_)};
    if (summary.interval && !finding.metric.empty())
      shown.spread = digits.Of(summary.interval->high - *summary.mean);
    marks_ += shown.mark;
    one_seed_ |= finding.cell.values.size() == 1 && finding.verdict != Verdict::kNone;
    const size_t point = points_.try_emplace(head.point, points_.size()).first->second;
    const size_t block = blocks_.try_emplace(head.block, blocks_.size()).first->second;
    const size_t label = labels_.try_emplace(head.label, labels_.size()).first->second;
    head.entries.resize(pivot_.columns.size());
    // Cells with the same names and another setting or evaluation each get a row.
    for (int copy = 0;; ++copy) {
      auto& entry =
          rows_.try_emplace({point, rank, block, label, copy}, head).first->second.entries[column];
      if (entry) continue;
      entry = {.finding = finding, .shown = std::move(shown)};
      return;
    }
  }

  Pivot Finish() {
    for (auto& [key, row] : rows_) pivot_.rows.push_back(std::move(row));
    const auto has = [&](char mark) { return marks_.find(mark) != std::string::npos; };
    std::vector<std::string> legend = {std::format(
        "{}b: better than {}, w: worse{}, no letter: no verdict",
        has('r') ? "r: the reference, " : "", reference_, has('=') ? ", =: equivalent" : "")};
    if (has('!')) legend.emplace_back("!: some seeds diverged, and the mean leaves them out");
    if (has('*')) legend.emplace_back("*: some seeds have not finished");
    if (one_seed_) legend.emplace_back("one seed gives no interval and no test");
    pivot_.notes.insert(pivot_.notes.begin(), legend.begin(), legend.end());
    return std::move(pivot_);
  }

 private:
  Pivot pivot_;
  Reference against_;
  std::string reference_;
  std::map<std::string, size_t> points_;
  std::map<std::string, size_t> blocks_;
  std::map<std::string, size_t> labels_;
  std::map<std::tuple<size_t, int, size_t, size_t, int>, PivotRow> rows_;
  std::string marks_;
  bool one_seed_ = false;
};

std::vector<PivotColumn> PaperColumns(const std::vector<std::string>& metrics,
                                      bool has_several_units) {
  std::vector<PivotColumn> columns;
  for (const PivotColumn& column : kPaperColumns) {
    if (std::ranges::count(metrics, column.name) > 0) columns.push_back(column);
  }
  for (const std::string& metric : metrics) {
    if ((metric.ends_with(".acc") || metric.ends_with(".word_perplexity")) &&
        std::ranges::count(columns, metric, &PivotColumn::name) == 0) {
      columns.push_back({metric, metric});
    }
  }
  if (!has_several_units) {
    columns.push_back({"val_loss", "val_loss"});
    return columns;
  }
  for (const std::string& metric : metrics) {
    if (IsOfTask(metric) && metric.ends_with("bits_per_byte")) columns.push_back({metric, metric});
  }
  return columns;
}

// Such as "accuracy in %, validation loss".
std::string PaperUnits(const std::vector<PivotColumn>& columns) {
  std::vector<std::string> units;
  for (const auto& [ending, unit] :
       {std::pair(".acc", "accuracy in %"), std::pair("perplexity", "perplexity"),
        std::pair("bits_per_byte", "bits a byte"), std::pair("val_loss", "validation loss")}) {
    if (std::ranges::any_of(columns,
                            [&](const PivotColumn& c) { return c.name.ends_with(ending); }))
      units.emplace_back(unit);
  }
  return Join(units);
}

// The cell's block and its rank. The tasks' own levels come before them all, and skipped cells
// after.
std::pair<int, std::string> PaperBlock(const Cell& cell) {
  if (cell.labels.is_baseline()) return {1, ""};
  if (IsNamedArm(cell)) return {4, "arms"};
  if (cell.labels.has_skip) return {3, "hybrid " + cell.labels.placement};
  return {2, "uniform"};
}
constexpr int kSkipRank = 5;

Digits PaperDigits(const std::string& metric) {
  if (metric.ends_with(".acc")) return {.decimals = 1, .factor = 100};
  return {.decimals = metric.ends_with("perplexity") ? 1 : 3, .most_digits = 4};
}

// A task's chance or majority level is the same in every run, so a point shows its first.
void AddReference(PivotBuilder& builder, const std::string& label, size_t column,
                  const std::string& metric, const Comparison& levels) {
  const std::string* point = nullptr;
  for (const Finding& finding : levels.findings) {
    const Cell& cell = finding.cell;
    if (!cell.summary.mean || (point != nullptr && *point == cell.point)) continue;
    point = &cell.point;
    const Finding level = {.cell = {.labels = cell.labels, .summary = cell.summary}};
    builder.Add({.point = cell.point, .label = label}, 0, column, level, PaperDigits(metric));
  }
}

// Null for a row of several arms, or of none.
const CellLabels* OnlyCell(const PivotRow& row) {
  const CellLabels* only = nullptr;
  for (const std::optional<PivotEntry>& entry : row.entries) {
    if (!entry) continue;
    const CellLabels& cell = entry->finding.cell.labels;
    if (entry->finding.metric.empty() || (only != nullptr && only->arm != cell.arm)) return nullptr;
    only = &cell;
  }
  return only;
}

// Appends the notes that both layouts end with.
void AddClosingNotes(Pivot& pivot, const Comparison& comparison) {
  pivot.has_named_arms = HasNamedArms(comparison);
  if (comparison.seed_rule) pivot.notes.push_back(SeedRuleNote(*comparison.seed_rule));
  for (std::string& note : Equality(comparison).Notes(false))
    pivot.notes.push_back(std::move(note));
  if (std::string note = ChoiceNote(comparison); !note.empty())
    pivot.notes.push_back(std::move(note));
  for (std::string& note : DesignNotes(comparison)) pivot.notes.push_back(std::move(note));
  for (std::string& note : PairingNotes(comparison)) pivot.notes.push_back(std::move(note));
  pivot.notes.emplace_back(kLayerMapLegend);
  for (std::string& note : LayerMapNotes(comparison)) pivot.notes.push_back(std::move(note));
}

}  // namespace

Pivot GridPivot(const Comparison& comparison) {
  Pivot pivot{.title = TitleOf(comparison),
              .method = MethodName(comparison),
              .notes = {std::format("verdicts are by {}s, Holm-adjusted", TestName(comparison))}};
  for (std::string& note : SignFlipNotes(comparison)) pivot.notes.push_back(std::move(note));
  AddClosingNotes(pivot, comparison);
  std::map<std::string, size_t> columns;
  for (const Finding& finding : comparison.findings) {
    const std::string& placement = finding.cell.labels.placement;
    if (finding.reason == Reason::kNotMeasured) continue;
    if (columns.try_emplace(placement, columns.size()).second) {
      pivot.columns.push_back({placement, placement});
    }
  }
  if (std::ranges::count(comparison.findings, comparison.metric, &Finding::metric) <
      std::ssize(comparison.findings)) {
    pivot.notes.insert(pivot.notes.begin(),
                       ReferenceName(comparison) + " shows its " + PlainMetric(comparison.metric));
  }
  PivotBuilder builder(std::move(pivot), comparison);
  const Decimals decimals(comparison.findings);
  for (const Finding& finding : comparison.findings) {
    const Cell& cell = finding.cell;
    builder.Add({.point = cell.point, .label = VariantLabel(cell)}, 0,
                columns[cell.labels.placement], finding, {.decimals = decimals.Of(cell)});
  }
  return builder.Finish();
}

Pivot PaperPivot(const std::vector<std::string>& metrics,
                 const std::function<Comparison(const std::string& metric)>& compare,
                 bool with_skip) {
  Comparison losses = compare("val_loss");
  const std::vector<PivotColumn> columns = PaperColumns(metrics, losses.has_several_units);
  // Losses in different units are not paired, so they do not tell what was held equal.
  if (losses.has_several_units && !columns.empty()) losses = compare(columns.back().name);
  std::string tests = TestName(losses) + "s";
  std::string method = MethodName(losses);
  std::vector<std::string> notes;
  if (!columns.empty() && TraitsOf(columns.front().name).by_sign_flips) {
    const Comparison accuracy = compare(columns.front().name);
    tests = std::format("{}s for the accuracy and {} for the loss", TestName(accuracy), tests);
    method = MethodName(accuracy);
    notes = SignFlipNotes(accuracy);
  }
  Pivot pivot{
      .title =
          std::format("{}: means over seeds ({}){}", losses.sweep, PaperUnits(columns),
                      losses.against == Reference() ? "" : ", against " + AgainstLabel(losses)),
      .method = std::move(method),
      .columns = columns,
      .notes = {std::format("verdicts are by {}, Holm-adjusted within each metric", tests)}};
  pivot.notes.insert(pivot.notes.end(), notes.begin(), notes.end());
  if (with_skip) pivot.notes.emplace_back("skip: the hybrid, scored without its variant layers");
  if (columns.size() == 1 && !losses.has_several_units && losses.advises)
    pivot.notes.emplace_back("no task scores: add eval.tasks to the sweep");
  AddClosingNotes(pivot, losses);

  PivotBuilder builder(std::move(pivot), losses);
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& metric = columns[i].name;
    for (const Finding& finding : compare(metric).findings) {
      const Cell& cell = finding.cell;
      const auto [rank, block] = PaperBlock(cell);
      builder.Add({cell.point, block, VariantLabel(cell)}, rank, i, finding, PaperDigits(metric));
    }
    for (const Finding& finding :
         (with_skip ? compare(SkipMetric(metric)) : Comparison()).findings) {
      const Cell& cell = finding.cell;
      if (!cell.labels.has_skip) continue;
      builder.Add({cell.point, "skip " + (IsNamedArm(cell) ? "arms" : cell.labels.placement),
                   VariantLabel(cell)},
                  kSkipRank, i, finding, PaperDigits(metric));
    }
    if (!metric.ends_with(".acc")) continue;
    for (const std::string level : {"chance", "majority"}) {
      const std::string name = metric.substr(0, metric.rfind('.') + 1) + level;
      if (std::ranges::count(metrics, name) > 0) {
        AddReference(builder, level, i, metric, compare(name));
      }
    }
  }
  return builder.Finish();
}

void NameColumn(Pivot& pivot, const std::string& name, const std::string& heading) {
  std::vector<std::string> names;
  for (PivotColumn& column : pivot.columns) {
    if (column.name == name) {
      column.heading = heading;
      return;
    }
    names.push_back(column.name);
  }
  throw BadInput(UnknownName("column", name, Nearest(name, names), names));
}

Table PivotTable(const Pivot& pivot) {
  Table table{.columns = {"grid", "block", "variant"}};
  for (const PivotColumn& column : pivot.columns) {
    for (const char* suffix : {"", "_n", "_diverged", "_missing", "_verdict"}) {
      table.columns.push_back(column.name + suffix);
    }
  }
  table.columns.insert(table.columns.end(), {"arm", "tuned", "method"});
  for (const PivotRow& row : pivot.rows) {
    std::vector<Value>& values = table.rows.emplace_back();
    values = {JsonText{row.point}, TextOrNull(row.block), row.label};
    for (const std::optional<PivotEntry>& entry : row.entries) {
      if (!entry) {
        values.resize(values.size() + 5);
        continue;
      }
      const Cell& cell = entry->finding.cell;
      values.insert(values.end(), {NumberOrNull(cell.summary.mean), cell.summary.count,
                                   std::ssize(cell.diverged), std::ssize(cell.missing),
                                   TextOrNull(std::string(NameOf(entry->finding.verdict)))});
    }
    const CellLabels* cell = OnlyCell(row);
    values.insert(values.end(), {cell == nullptr ? Value() : cell->arm,
                                 cell == nullptr ? Value() : JsonText{cell->tuned}, pivot.method});
  }
  return table;
}

Sheet PivotSheet(const Pivot& pivot, bool with_intervals) {
  const bool has_blocks =
      std::ranges::any_of(pivot.rows, [](const PivotRow& row) { return !row.block.empty(); });
  Sheet sheet{.title = pivot.title, .notes = pivot.notes};
  if (has_blocks) sheet.columns.emplace_back();
  sheet.columns.push_back({pivot.has_named_arms ? "arm or variant" : "variant"});
  for (const PivotColumn& column : pivot.columns) {
    sheet.columns.push_back({column.heading, SheetColumn::Kind::kNumber});
  }
  bool has_interval = false;
  const PivotRow* last = nullptr;
  for (const PivotRow& row : pivot.rows) {
    const bool new_point = last == nullptr || last->point != row.point;
    const bool new_block = new_point || last->block != row.block;
    if (new_block) sheet.sections.push_back({.heading = new_point ? GridLabel(row.point) : ""});
    std::vector<SheetEntry>& entries = sheet.sections.back().rows.emplace_back();
    if (has_blocks) entries.push_back({new_block ? row.block : ""});
    entries.push_back({row.label});
    for (const auto& entry : row.entries) {
      SheetEntry& shown = entries.emplace_back(entry ? entry->shown : SheetEntry());
      if (!with_intervals) shown.spread.clear();
      has_interval = has_interval || !shown.spread.empty();
    }
    last = &row;
  }
  if (has_interval)
    sheet.notes.insert(sheet.notes.begin(), "±: the mean's 95% t interval over seeds");
  return sheet;
}

}  // namespace ablate
