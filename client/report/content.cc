#include "client/report/content.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <format>

#include "ablate/version.h"
#include "client/render/arms.h"
#include "client/render/equality.h"
#include "client/render/labels.h"
#include "client/render/pivot.h"
#include "client/render/text.h"
#include "client/render/values.h"
#include "client/render/wording.h"
#include "client/report/series.h"
#include "common/base/json.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"

namespace ablate {
namespace {

constexpr int kContentFormat = 1;
constexpr int64_t kRunsInQuery = 1000;

Json OrNull(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json ToJson(const Summary& summary) {
  const std::optional<Interval>& interval = summary.interval;
  return {{"n", summary.count},
          {"mean", OrNull(summary.mean)},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()}};
}

// Five digits are more than a figure shows, and keep the file small.
double Shortened(double number) {
  if (std::abs(number) < 1e-15) return 0;
  const double scale = std::pow(10, std::max(0.0, 4 - std::floor(std::log10(std::abs(number)))));
  return std::round(number * scale) / scale;
}

Json ToJson(const Band& band) {
  Json points = Json::array();
  for (const auto& [x, mean, low, high] : band) {
    points.push_back({x, Shortened(mean), Shortened(low), Shortened(high)});
  }
  return points;
}

Json ToJson(const TunedChoice& choice) {
  Json tried = Json::array();
  for (const TriedValue& each : choice.tried) {
    std::vector<double> losses;
    losses.reserve(each.losses.size());
    for (const auto& [seed, loss] : each.losses) losses.push_back(loss);
    const bool is_whole = each.diverged.empty() && each.missing.empty();
    tried.push_back({{"value", each.value},
                     {"mean", is_whole ? OrNull(Summarize(losses).mean) : Json()},
                     {"losses", losses},
                     {"diverged", each.diverged.size()}});
  }
  return {{"tried", std::move(tried)},
          {"chosen", OrNull(choice.chosen)},
          {"atEdge", choice.doubt == Doubt::kAtEdge}};
}

Json ToJson(const Reference& against) {
  const bool by_axis = !against.axis.empty();
  const std::string name = (by_axis ? "the same arm at " : "") + NameOf(against);
  return {{"name", against == Reference() ? "the baseline" : name}, {"byAxis", by_axis}};
}

Json ToJson(const std::optional<Tuning>& tuning) {
  return tuning ? Json{{"key", tuning->key}, {"metric", tuning->metric}} : Json();
}

// Names show as they do in the terminal, and hold nothing that XML forbids or that reorders text.
void MakePrintable(Json& json) {
  if (json.is_string()) json = Printable(json.get<std::string>(), "\n");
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
  explicit ContentWriter(const SweepResults& results) : results_(results) {}

  Json Write(const std::string& first_metric, std::optional<double> margin) {
    const std::vector<std::string> reported = results_.Metrics();
    std::map<std::string, Comparison> comparisons;
    const auto compare = [&](const std::string& metric) -> const Comparison& {
      const auto [entry, is_new] = comparisons.try_emplace(metric);
      if (is_new)
        entry->second = results_.Compare(metric, metric == first_metric ? margin : std::nullopt);
      return entry->second;
    };
    AddCells(compare(first_metric));
    AddReferences(compare(first_metric).against);
    for (const TunedChoice& choice : results_.choices()) {
      cells_[index_.at(choice.cell)]["choice"] = ToJson(choice);
    }
    AddRuns();
    Json metrics = Json::array({MetricJson(compare(first_metric))});
    for (const std::string& metric : reported) {
      if (metric != first_metric && !IsAuxiliary(metric)) {
        metrics.push_back(MetricJson(compare(metric)));
      }
    }
    return {{"format", kContentFormat},
            {"sweep", results_.sweep()},
            {"version", ProductVersion()},
            {"written", Now()},
            {"against", ToJson(compare(first_metric).against)},
            {"tuning", ToJson(results_.design().tuning)},
            {"cells", std::move(cells_)},
            {"metrics", std::move(metrics)},
            {"paper", PivotJson(PaperPivot(reported, compare))}};
  }

 private:
  void AddCells(const Comparison& comparison) {
    std::map<CellLabels, CellSeries> all_series = ReadSeries(results_);
    for (const Finding& finding : comparison.findings) {
      const CellLabels& labels = finding.cell.labels;
      if (!index_.try_emplace(labels, cells_.size()).second) continue;
      const CellSeries& series = all_series[labels];
      const std::string variant = VariantLabel(finding.cell);
      const std::string placement = IsNamedArm(finding.cell) ? "" : labels.placement;
      Json cell = {{"name", placement.empty() || labels.is_baseline()
                                ? variant
                                : std::format("{} {}", variant, placement)},
                   {"variant", variant},
                   {"placement", placement},
                   {"isBaseline", labels.is_baseline()},
                   {"isReference", finding.cell.is_reference},
                   {"reference", Json()},
                   {"unit", labels.unit},
                   {"tuned", TunedLabel(finding.cell)},
                   {"choice", Json()},
                   {"point", GridLabel(finding.cell.point)},
                   {"axes", ParseJson(finding.cell.point, "a grid point")},
                   {"layers", ParseJson(labels.layer_mixers, "a list of mixers")},
                   {"parameterExcess", ParameterExcess(comparison, finding)},
                   {"setting", ParseJson(comparison.facts.at(labels).setting, "a run's spec")},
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
  void AddRuns() {
    std::map<std::string, size_t> cell_of_run;
    for (const StoredRun& run : results_.runs()) cell_of_run[run.id] = index_.at(run.result.labels);
    std::map<CellLabels, size_t> cell_of_trial;
    for (const auto& [labels, index] : index_) cell_of_trial[Untuned(labels)] = index;
    for (int64_t start = 0;; start += kRunsInQuery) {
      const Table table = results_.reader()(R"(
          SELECT run, labels, json_object(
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
        Json run = ParseJson(TextOf(row[2]), "a run");
        run["tuned"] = TunedLabel(own);
        if (const auto cell = cell_of_run.find(TextOf(row[0])); cell != cell_of_run.end()) {
          cells_[cell->second]["runs"].push_back(std::move(run));
        } else if (own.labels.stage == kTuneStage && cell_of_trial.contains(Untuned(own.labels))) {
          cells_[cell_of_trial.at(Untuned(own.labels))]["trials"].push_back(std::move(run));
        }
      }
    }
  }

  Json MetricJson(const Comparison& comparison) const {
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
                          {"phrase", VerdictPhrase(finding)},
                          {"decimals", decimals.Of(cell)}});
    }
    const Direction direction = TraitsOf(comparison.metric).direction;
    return {{"name", comparison.metric},
            {"meaning", DescribeMetric(comparison.metric)},
            {"sign", (direction == Direction::kHigher) - (direction == Direction::kLower)},
            {"margin", comparison.margin},
            {"test", TestName(comparison)},
            {"caveats", Caveats(comparison)},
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
  Json cells_ = Json::array();
  std::map<CellLabels, size_t> index_;
};

}  // namespace

std::string ReportContent(const SweepResults& results, const std::string& metric,
                          std::optional<double> margin) {
  Json content = ContentWriter(results).Write(metric, margin);
  MakePrintable(content);
  return DumpJson(content);
}

}  // namespace ablate
