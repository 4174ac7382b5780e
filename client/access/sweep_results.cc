#include "client/access/sweep_results.h"

#include <algorithm>
#include <format>
#include <set>
#include <string_view>

#include "client/access/attempt_notes.h"
#include "client/access/names.h"
#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"
#include "common/study/statistics/metrics.h"
#include "common/study/statistics/speeds.h"

namespace ablate {
namespace {

constexpr int64_t kRunsInQuery = 2000;

// A Python variant's run from an earlier release has these, but of a stand-in.
bool IsUnknownForPython(std::string_view metric) {
  return metric == "cache_bytes" || metric == "decode_tokens_per_second" || metric == "peak_share";
}

bool DependsOnHardware(std::string_view metric) {
  return IsSpeed(metric) || metric == "peak_memory_bytes";
}

}  // namespace

SweepResults::SweepResults(Reader read, std::string sweep)
    : read_(std::move(read)), sweep_(std::move(sweep)) {
  RequireSweep(read_, sweep_);
  ReadRuns();
  ReadSeedRule();
  ReadSharedValues();
}

void SweepResults::ReadRuns() {
  const std::string query = std::format(R"(
      SELECT run, position, steps, variant, placement, grid, layer_mixers, {}, seed, state,
             parameters, json_type(spec, '$.model.python') IS NOT NULL
      FROM runs WHERE sweep = ?1 AND position >= ?2 ORDER BY position LIMIT ?3)",
                                        kSettingSql);
  for (bool more = true; more;) {
    const Table page =
        read_(query, {sweep_, runs_.empty() ? 0 : runs_.back().position + 1, kRunsInQuery});
    for (const auto& row : page.rows) {
      runs_.push_back({.id = TextOf(row[0]),
                       .position = IntegerOf(row[1]),
                       .steps = IntegerOf(row[2]),
                       .is_python = IntegerOf(row[11]) != 0,
                       .result = {.labels = {.variant = TextOf(row[3]),
                                             .placement = TextOf(row[4]),
                                             .grid = TextOf(row[5]),
                                             .layer_mixers = TextOf(row[6]),
                                             .setting = TextOf(row[7])},
                                  .seed = static_cast<uint64_t>(IntegerOf(row[8])),
                                  .state = TextOf(row[9])}});
      parameters_.try_emplace(runs_.back().result.labels, IntegerOf(row[10]));
    }
    more = std::ssize(page.rows) == kRunsInQuery;
  }
}

void SweepResults::ReadSeedRule() {
  const Table table = read_(R"(
      SELECT min_seeds, max_seeds, margin, metric FROM sweeps
      WHERE sweep = ?1 AND min_seeds IS NOT NULL)",
                            {sweep_});
  if (table.rows.empty()) return;
  const std::vector<Value>& row = table.rows.front();
  const SeedRule rule = {.min = static_cast<int>(IntegerOf(row[0])),
                         .max = static_cast<int>(IntegerOf(row[1])),
                         .margin = std::get<double>(row[2]),
                         .metric = TextOf(row[3])};
  Validate(rule);
  adaptive_.emplace(ValuesOf(rule.metric), rule);
  std::erase_if(runs_, [&](const StoredRun& run) { return !adaptive_->Wants(run.result); });
}

void SweepResults::ReadSharedValues() {
  if (std::ranges::none_of(runs_, &StoredRun::is_python)) return;
  for (const RunResult& run : ValuesOf("shared_initial_values")) {
    if (run.value) shared_initial_values_.try_emplace(run.labels, *run.value);
  }
}

std::vector<std::string> SweepResults::Metrics() const {
  return FirstColumn(
      read_("SELECT DISTINCT metric FROM results WHERE sweep = ?1 ORDER BY metric", {sweep_}));
}

std::string SweepResults::ChooseMetric(const std::string& named) const {
  std::string usual = adaptive_ ? adaptive_->rule().metric : "val_loss";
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

std::vector<RunResult> SweepResults::ValuesOf(const std::string& metric) const {
  const std::string plain = PlainMetric(metric);
  // With the state, which may be newer than that of `runs_`.
  const Table table = read_(R"(
      SELECT run, metric, value, state, evaluation
      FROM results WHERE sweep = ?1 AND metric IN (?2, ?3))",
                            {sweep_, metric, plain});
  std::map<std::pair<std::string, std::string>, const std::vector<Value>*> found;
  for (const auto& row : table.rows) found[{TextOf(row[0]), TextOf(row[1])}] = &row;

  std::vector<RunResult> results;
  results.reserve(runs_.size());
  for (const StoredRun& run : runs_) {
    RunResult& result = results.emplace_back(run.result);
    const auto entry = found.find({run.id, result.labels.is_baseline() ? plain : metric});
    if (entry == found.end() || (run.is_python && IsUnknownForPython(metric))) continue;
    const std::vector<Value>& row = *entry->second;
    result.value = std::get<double>(row[2]);
    result.state = TextOf(row[3]);
    result.evaluation = TextOf(row[4]);
  }
  return results;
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
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].value) values[i].evaluation = hardware[runs_[i].id];
  }
  return true;
}

Comparison SweepResults::Compare(const std::string& metric, std::optional<double> margin) const {
  std::vector<RunResult> values = ValuesOf(metric);
  Comparison comparison = {.sweep = sweep_,
                           .metric = metric,
                           .margin = margin.value_or(0),
                           .parameters = parameters_,
                           .shared_initial_values = shared_initial_values_,
                           .by_hardware = SplitByHardware(metric, values)};
  if (adaptive_) {
    const SeedRule& rule = comparison.seed_rule.emplace(adaptive_->rule());
    if (!margin && metric == rule.metric) comparison.margin = rule.margin;
    comparison.findings = adaptive_->Judge(values, metric, comparison.margin);
  } else {
    comparison.findings = Judge(GroupIntoCells(values), metric, comparison.margin);
  }
  comparison.missing_speeds = MissingSpeedNotes(read_, sweep_, metric);
  return comparison;
}

}  // namespace ablate
