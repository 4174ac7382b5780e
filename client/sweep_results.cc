#include "client/sweep_results.h"

#include <algorithm>
#include <map>

#include "ablate/error.h"
#include "client/names.h"
#include "client/values.h"
#include "common/statistics/metrics.h"
#include "common/sweep/spelling.h"

namespace ablate {
namespace {

constexpr int64_t kRunsInQuery = 2000;

}  // namespace

SweepResults::SweepResults(Reader read, std::string sweep)
    : read_(std::move(read)), sweep_(std::move(sweep)) {
  RequireSweep(read_, sweep_);
  for (bool more = true; more;) {
    const Table page = read_(R"(
        SELECT run, position, steps, variant, placement, grid, layer_mixers,
               json_remove(spec, '$.seed', '$.model.layer_mixers', '$.variant_versions',
                           '$.fixed_tokens'),
               seed, state
        FROM runs WHERE sweep = ?1 AND position >= ?2 ORDER BY position LIMIT ?3)",
                             {sweep_, runs_.empty() ? 0 : runs_.back().position + 1, kRunsInQuery});
    for (const auto& row : page.rows) {
      runs_.push_back({.id = TextOf(row[0]),
                       .position = IntegerOf(row[1]),
                       .steps = IntegerOf(row[2]),
                       .result = {.labels = {.variant = TextOf(row[3]),
                                             .placement = TextOf(row[4]),
                                             .grid = TextOf(row[5]),
                                             .layer_mixers = TextOf(row[6]),
                                             .setting = TextOf(row[7])},
                                  .seed = static_cast<uint64_t>(IntegerOf(row[8])),
                                  .state = TextOf(row[9])}});
    }
    more = std::ssize(page.rows) == kRunsInQuery;
  }
}

std::vector<std::string> SweepResults::Metrics() const {
  return FirstColumn(
      read_("SELECT DISTINCT metric FROM results WHERE sweep = ?1 ORDER BY metric", {sweep_}));
}

void SweepResults::RequireMetric(const std::string& metric) const {
  std::vector<std::string> known = TrainingMetrics();
  if (std::ranges::count(known, metric) > 0) return;
  for (std::string& name : Metrics()) {
    if (name == metric) return;
    if (std::ranges::count(known, name) == 0 && !IsAuxiliary(name)) {
      known.push_back(std::move(name));
    }
  }
  std::string message = sweep::UnknownName("metric", metric, sweep::Nearest(metric, known), known);
  if (metric.find('.') != std::string::npos) {
    message +=
        "\nA task's metrics appear once it is in the sweep's eval.tasks and a run has ended.";
  }
  throw BadInput(message);
}

Comparison SweepResults::Compare(const std::string& metric, double margin) const {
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
    if (entry == found.end()) continue;
    const std::vector<Value>& row = *entry->second;
    result.value = std::get<double>(row[2]);
    result.state = TextOf(row[3]);
    result.evaluation = TextOf(row[4]);
  }
  return {.sweep = sweep_,
          .metric = metric,
          .margin = margin,
          .findings = Judge(GroupIntoCells(results), metric, margin)};
}

}  // namespace ablate
