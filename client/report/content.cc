#include "client/report/content.h"

#include <algorithm>
#include <ctime>
#include <format>
#include <iterator>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "ablate/version.h"
#include "client/render/arms.h"
#include "client/render/equality.h"
#include "client/render/excerpt.h"
#include "client/render/labels.h"
#include "client/render/pivot.h"
#include "client/render/scale.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "client/report/parts.h"
#include "client/report/series.h"
#include "client/report/shown_cells.h"
#include "client/report/sources.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

constexpr int kContentFormat = 1;
constexpr int64_t kRunsInQuery = 1000;

// Such as "12 better, 3 unresolved".
std::string VerdictCounts(const Comparison& comparison) {
  std::vector<std::string> counts;
  for (const Verdict verdict :
       {Verdict::kBetter, Verdict::kWorse, Verdict::kEquivalent, Verdict::kUnresolved}) {
    const int64_t count = std::ranges::count(comparison.findings, verdict, &Finding::verdict);
    if (count > 0) counts.push_back(std::format("{} {}", WithCommas(count), NameOf(verdict)));
  }
  return Join(counts);
}

// Names show as they do in the terminal, and hold nothing that XML forbids or that reorders text.
void MakePrintable(Json& json) {
  if (json.is_string()) json = Printable(json.get<std::string>(), "\n\t");
  if (json.is_structured()) std::ranges::for_each(json, MakePrintable);
}

std::string Now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::string text(32, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%F %R UTC", gmtime_r(&now, &parts)));
  return text;
}

class ContentWriter {
 public:
  ContentWriter(const SweepResults& results, const ReportOptions& options)
      : results_(results), options_(options) {}

  Json Write() {
    const Comparison& first = Compare(options_.metric).comparison;
    std::vector<StoredRun> runs;
    std::ranges::copy_if(results_.runs(), std::back_inserter(runs),
                         [&](const StoredRun& run) { return shown_.contains(run.result.labels); });
    AddCells(first, runs);
    AddReferences(first.against);
    for (const TunedChoice& choice : results_.choices()) {
      if (Json* cell = CellOfArm(choice.cell)) (*cell)["choice"] = ToJson(choice);
    }
    for (const SearchRecord& record : results_.searches()) {
      if (Json* cell = CellOfArm(record.cell)) (*cell)["searched"] = ToJson(record);
    }
    AddRuns(runs);
    const std::vector<std::string> reported = results_.Metrics();
    Json metrics = Json::array();
    metrics.push_back(MetricJson(Compare(options_.metric)));
    for (const std::string& metric : reported) {
      if (metric != options_.metric && !IsAuxiliary(metric)) {
        metrics.push_back(MetricJson(Compare(metric)));
      }
    }
    const auto compare = [this](const std::string& metric) { return Compare(metric).comparison; };
    Json content = {
        {"format", kContentFormat},
        {"sweep", results_.sweep()},
        {"version", ProductVersion()},
        {"written", Now()},
        {"leftOut", left_out_},
        {"against", ToJson(first.against)},
        {"probe", shown_.empty() ? "" : shown_.begin()->probe},
        {"hasLadder", HasLadder(first)},
        {"tuning", ToJson(results_.design().tuning)},
        {"search", ToJson(results_.design().search)},
        {"sources", options_.has_sources ? ToJson(ReadSources(results_, runs)) : Json()},
        {"paper", PivotJson(PaperPivot(reported, compare, true))}};
    content["cells"] = std::move(cells_);
    content["metrics"] = std::move(metrics);
    return content;
  }

 private:
  struct ShownMetric {
    Comparison comparison;
    std::vector<Scaling> scalings;
    std::string all_verdicts;
  };

  // All cells are judged, and only one metric of them all is in memory at a time. The first metric
  // decides which are shown.
  const ShownMetric& Compare(const std::string& metric) {
    if (const auto known = metrics_.find(metric); known != metrics_.end()) return known->second;
    Comparison whole =
        results_.Compare(metric, metric == options_.metric ? options_.margin : std::nullopt);
    if (metrics_.empty()) ChooseCells(whole);
    ShownMetric& shown = metrics_[metric];
    shown.all_verdicts = VerdictCounts(whole);
    shown.scalings = ScalingsOf(whole);
    shown.comparison = Excerpt(
        std::move(whole), [&](const Cell& cell) { return shown_.contains(cell.labels); },
        &shown.scalings);
    return shown;
  }

  void ChooseCells(const Comparison& whole) {
    shown_ = ShownCells(whole);
    if (std::ranges::all_of(whole.findings, [&](const Finding& finding) {
          return shown_.contains(finding.cell.labels);
        }))
      return;
    left_out_ = std::format(
        "The report shows the first {} of the sweep's {} cells, with verdicts that are adjusted "
        "over "
        "all. ablate results lists every cell, and --only KEY=VALUE gives a report on one part of "
        "the grid.",
        WithCommas(std::ssize(shown_)), WithCommas(std::ssize(whole.findings)));
  }

  void AddCells(const Comparison& comparison, const std::vector<StoredRun>& runs) {
    std::map<CellLabels, CellSeries> all_series = ReadSeries(results_, runs);
    for (const Finding& finding : comparison.findings) {
      const CellLabels& labels = finding.cell.labels;
      if (!index_.try_emplace(labels, cells_.size()).second) continue;
      index_of_arm_[{labels.arm, labels.grid}] = cells_.size();
      const auto facts = comparison.facts.find(labels);
      const CellSeries& series = all_series[labels];
      const std::string variant = VariantLabel(finding.cell);
      const std::string placement = IsNamedArm(finding.cell) ? "" : labels.placement;
      Json cell = {{"name", placement.empty() || labels.is_baseline()
                                ? variant
                                : std::format("{} {}", variant, placement)},
                   {"arm", labels.arm},
                   {"variant", variant},
                   {"placement", placement},
                   {"isBaseline", labels.is_baseline()},
                   {"isReference", finding.cell.is_reference},
                   {"reference", Json()},
                   {"unit", labels.unit},
                   {"tuned", TunedLabel(finding.cell)},
                   {"choice", Json()},
                   {"searched", Json()},
                   {"point", GridLabel(finding.cell.point)},
                   {"axes", ParseJson(finding.cell.point, "a grid point")},
                   {"layers", ParseJson(labels.layer_mixers, "a list of mixers")},
                   {"parameterExcess", ParameterExcess(comparison, finding)},
                   {"setting", facts == comparison.facts.end()
                                   ? Json()
                                   : ParseJson(facts->second.setting, "a run's spec")},
                   {"loss", ToJson(series.loss)},
                   {"divergedLoss", Json::array()},
                   {"validation", ToJson(series.validation)},
                   {"indicators", Json::object()},
                   {"runs", Json::array()},
                   {"trials", Json::array()}};
      for (const auto& [seed, band] : series.diverged_loss) {
        cell["divergedLoss"].push_back(ToJson(band));
      }
      for (const auto& [name, band] : series.indicators) cell["indicators"][name] = ToJson(band);
      cells_.push_back(std::move(cell));
    }
  }

  void AddReferences(const Reference& against) {
    std::vector<CellLabels> cells(index_.size());
    for (const auto& [labels, index] : index_) cells[index] = labels;
    const std::vector<std::vector<size_t>> references = Counterparts(cells, against);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!references[i].empty()) cells_[i]["reference"] = references[i].front();
    }
  }

  // Seeds are text, because JavaScript's numbers end at 2^53.
  void AddRuns(const std::vector<StoredRun>& runs) {
    std::map<int64_t, size_t> cell_of_run;  // By position, since two arms may share a run.
    for (const StoredRun& run : runs) cell_of_run[run.position] = index_.at(run.result.labels);
    for (int64_t start = 0;; start += kRunsInQuery) {
      const Table table = results_.reader()(R"(
          SELECT position, labels, json_object(
              'id', run, 'seed', CAST(seed AS TEXT), 'state', state,
              'parameters', parameters, 'message', substr(message, 1, 300),
              'versions', json_extract(spec, '$.variant_versions'),
              'attempts', json((
                  SELECT json_group_array(json_object(
                      'attempt', attempt, 'hosts', hosts, 'device', a.device, 'model', device_model,
                      'ranks', a.ranks, 'threads', a.threads, 'kernels', kernels,
                      'outcome', outcome, 'started', started_at, 'kind', kind,
                      'ablate', ablate_version, 'libtorch', libtorch_version))
                  FROM attempts AS a WHERE a.run = runs.run)))
          FROM runs WHERE sweep = ?1 AND position >= ?2 AND position < ?2 + ?3
          ORDER BY position)",
                                            {results_.sweep(), start, kRunsInQuery});
      if (table.rows.empty()) return;
      for (const auto& row : table.rows) {
        const Cell own = {.labels = ParseLabels(TextOf(row[1]))};
        const auto counted = cell_of_run.find(IntegerOf(row[0]));
        const bool is_trial = counted == cell_of_run.end();
        Json* cell = is_trial ? CellOfArm(own.labels) : &cells_[counted->second];
        if (cell == nullptr || (is_trial && own.labels.stage == kVerdictStage)) continue;
        Json run = ParseJson(TextOf(row[2]), "a run");
        run["tuned"] = TunedLabel(own);
        run["placement"] =
            own.labels.stage == kSearchStage ? LayerMap(own.labels.layer_mixers) : "";
        (*cell)[is_trial ? "trials" : "runs"].push_back(std::move(run));
      }
    }
  }

  // The cell of that arm and grid point, at whatever value and placement. Null unless it is shown.
  Json* CellOfArm(const CellLabels& labels) {
    const auto found = index_of_arm_.find({labels.arm, labels.grid});
    return found == index_of_arm_.end() ? nullptr : &cells_[found->second];
  }

  Json MetricJson(const ShownMetric& shown) const {
    const Comparison& comparison = shown.comparison;
    const Decimals decimals(comparison.findings);
    Json findings = Json::array();
    for (const Finding& finding : comparison.findings) {
      const Cell& cell = finding.cell;
      Json values = Json::object();
      for (const auto& [seed, value] : cell.values) values[std::to_string(seed)] = value;
      findings.push_back({{"cell", index_.at(cell.labels)},
                          {"metric", finding.metric},
                          {"evaluation", cell.evaluation},
                          {"values", std::move(values)},
                          {"diverged", cell.diverged.size()},
                          {"missing", cell.missing.size()},
                          {"value", ToJson(cell.summary)},
                          {"diff", ToJson(finding.test.difference)},
                          {"p", OrNull(finding.test.p)},
                          {"pAdjusted", OrNull(finding.p_adjusted)},
                          {"verdict", NameOf(finding.verdict)},
                          {"reason", NameOf(finding.reason)},
                          {"phrase", VerdictPhrase(comparison, finding)},
                          {"decimals", decimals.Of(cell)}});
    }
    return {{"name", comparison.metric},         {"meaning", DescribeMetric(comparison.metric)},
            {"sign", SignOf(comparison.metric)}, {"margin", comparison.margin},
            {"test", TestName(comparison)},      {"caveats", Caveats(comparison)},
            {"allVerdicts", shown.all_verdicts}, {"ladder", LadderJson(comparison, shown.scalings)},
            {"findings", std::move(findings)}};
  }

  Json PivotJson(const Pivot& pivot) const {
    Json json = {{"notes", pivot.notes}, {"headings", Json::array()}, {"rows", Json::array()}};
    for (const PivotColumn& column : pivot.columns) json["headings"].push_back(column.heading);
    for (const PivotRow& row : pivot.rows) {
      Json entries = Json::array();
      for (const std::optional<PivotEntry>& entry : row.entries) {
        entries.push_back(entry ? Json{{"text", entry->shown.text},
                                       {"mark", entry->shown.mark},
                                       {"metric", entry->finding.metric},
                                       {"cell", index_.at(entry->finding.cell.labels)}}
                                : Json());
      }
      json["rows"].push_back({{"point", GridLabel(row.point)},
                              {"block", row.block},
                              {"label", row.label},
                              {"entries", std::move(entries)}});
    }
    return json;
  }

  const SweepResults& results_;
  const ReportOptions& options_;
  std::set<CellLabels> shown_;
  std::string left_out_;
  std::map<std::string, ShownMetric> metrics_;
  Json cells_ = Json::array();
  std::map<CellLabels, size_t> index_;
  std::map<std::pair<std::string, std::string>, size_t> index_of_arm_;  // By arm and grid.
};

}  // namespace

ReportContent WriteReportContent(const SweepResults& results, const ReportOptions& options) {
  Json content = ContentWriter(results, options).Write();
  MakePrintable(content);
  return {DumpJson(content), content["leftOut"].get<std::string>()};
}

}  // namespace ablate
