#include "client/access/sweep_results.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "client/access/attempt_notes.h"
#include "client/access/names.h"
#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/reference.h"
#include "common/study/statistics/speeds.h"

namespace ablate {
namespace {

constexpr int64_t kRunsInQuery = 2000;

bool DependsOnHardware(std::string_view metric) {
  return IsSpeed(metric) || metric == "peak_memory_bytes";
}

}  // namespace

SweepResults::SweepResults(Reader read, std::string sweep)
    : read_(std::move(read)), sweep_(std::move(sweep)) {
  RequireSweep(read_, sweep_);
  design_ =
      ParseDesign(FirstColumn(read_("SELECT design FROM sweeps WHERE sweep = ?1", {sweep_})).at(0));
  ReadRuns();
  std::vector<RunResult> all;
  all.reserve(runs_.size());
  for (const StoredRun& run : runs_) all.push_back(run.result);
  course_ = Replay(design_, std::move(all), Stored());
  std::set<std::string> wanted;
  for (const RunResult& run : Measured(course_.runs, Stored(), "shared_initial_values")) {
    if (run.counts_for_verdicts()) wanted.insert(run.id);
    if (run.value) shared_initial_values_.try_emplace(run.labels, *run.value);
  }
  // A cell that has no value yet is described by its first trial.
  for (const StoredRun& run : runs_) {
    const CellLabels& trial = run.result.labels;
    if (trial.stage != kTuneStage) continue;
    parameters_.try_emplace(Untuned(trial), parameters_.at(trial));
    settings_.try_emplace(Untuned(trial), settings_.at(trial));
  }
  std::erase_if(runs_, [&](const StoredRun& run) { return !wanted.contains(run.id); });
}

void SweepResults::ReadRuns() {
  for (bool more = true; more;) {
    const Table page = read_(R"(
        SELECT run, position, steps, labels, seed, state, parameters, json_remove(
            spec, '$.seed', '$.model.layer_mixers', '$.model.variant_options', '$.model.python',
            '$.model.mixers', '$.variant_versions', '$.fixed_tokens')
        FROM runs WHERE sweep = ?1 AND position >= ?2 ORDER BY position LIMIT ?3)",
                             {sweep_, runs_.empty() ? 0 : runs_.back().position + 1, kRunsInQuery});
    for (const auto& row : page.rows) {
      RunResult run = {.labels = ParseLabels(TextOf(row[3])),
                       .seed = static_cast<uint64_t>(IntegerOf(row[4])),
                       .state = TextOf(row[5]),
                       .id = TextOf(row[0])};
      parameters_.try_emplace(run.labels, IntegerOf(row[6]));
      settings_.try_emplace(run.labels, TextOf(row[7]));
      runs_.push_back({run.id, IntegerOf(row[1]), IntegerOf(row[2]), std::move(run)});
    }
    more = std::ssize(page.rows) == kRunsInQuery;
  }
}

std::vector<std::string> SweepResults::Metrics() const {
  return FirstColumn(
      read_("SELECT DISTINCT metric FROM results WHERE sweep = ?1 ORDER BY metric", {sweep_}));
}

std::string SweepResults::ChooseMetric(const std::string& named) const {
  std::string usual = design_.seed_rule ? design_.seed_rule->metric : "val_loss";
  if (named.empty() || named == usual) return usual;
  std::vector<std::string> known = TrainingMetrics();
  if (std::ranges::count(known, named) > 0) return named;
  for (std::string& name : Metrics()) {
    if (name == named) return named;
    if (std::ranges::count(known, name) == 0 && !IsAuxiliary(name)) {
      known.push_back(std::move(name));
    }
  }
  std::string message = UnknownName("metric", named, Nearest(named, known), known);
  if (named.find('.') != std::string::npos) {
    message +=
        "\nA task's metrics appear once it is in the sweep's eval.tasks and a run has ended.";
  }
  throw BadInput(message);
}

Reference SweepResults::ChooseReference(const std::string& named) const {
  if (named.empty()) return design_.against;
  std::vector<CellLabels> cells;
  for (const Cell& cell : GroupIntoCells(course_.runs)) cells.push_back(cell.labels);
  return ParseReference(named, cells);
}

Results SweepResults::Stored() const {
  return [this](const std::string& metric) {
    // A Python variant's run from an earlier release has three costs, but of a stand-in.
    const Table table = read_(R"(
        SELECT run, value, state, evaluation FROM results WHERE sweep = ?1 AND metric = ?2
        AND (metric NOT IN ('cache_bytes', 'decode_tokens_per_second', 'peak_share') OR run NOT IN (
            SELECT run FROM runs
            WHERE sweep = ?1 AND instr(json_extract(spec, '$.model.layer_mixers'), '"python"'))))",
                              {sweep_, metric});
    Scores scores;
    for (const auto& row : table.rows) {
      scores[TextOf(row[0])] = {std::get<double>(row[1]), TextOf(row[2]), TextOf(row[3])};
    }
    return scores;
  };
}

bool SweepResults::SplitByHardware(const std::string& metric,
                                   std::vector<RunResult>& values) const {
  if (!DependsOnHardware(metric)) return false;
  // A GPU's speed does not depend on the threads that feed it.
  const Table table = read_(R"(
      SELECT run, printf('%d x %s', ranks, ifnull(device_model, device)) ||
                  CASE device WHEN 'cpu' THEN printf(', %d threads', threads) ELSE '' END
      FROM results JOIN attempts USING (run, attempt) WHERE sweep = ?1 AND metric = ?2)",
                            {sweep_, metric});
  std::map<std::string, std::string> hardware;
  std::set<std::string> kinds;
  for (const auto& row : table.rows) kinds.insert(hardware[TextOf(row[0])] = TextOf(row[1]));
  if (kinds.size() < 2) return false;
  for (RunResult& run : values) {
    if (run.value) run.evaluation = hardware[run.id];
  }
  return true;
}

Comparison SweepResults::Compare(const std::string& metric, std::optional<double> margin,
                                 const std::optional<Reference>& against) const {
  const Reference reference = against.value_or(design_.against);
  std::vector<RunResult> values = Measured(course_.runs, Stored(), metric, reference);
  Comparison comparison = {.sweep = sweep_,
                           .metric = metric,
                           .margin = margin.value_or(0),
                           .seed_rule = design_.seed_rule,
                           .parameters = parameters_,
                           .settings = settings_,
                           .shared_initial_values = shared_initial_values_,
                           .by_hardware = SplitByHardware(metric, values),
                           .against = reference};
  const std::optional<SeedRule>& rule = comparison.seed_rule;
  if (rule && !margin && metric == rule->metric) comparison.margin = rule->margin;
  comparison.findings = Conclude(design_, course_, values, metric, comparison.margin, reference);
  comparison.missing_speeds = MissingSpeedNotes(read_, sweep_, metric);
  return comparison;
}

}  // namespace ablate
