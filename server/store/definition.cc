#include "server/store/definition.h"

#include <format>
#include <utility>

#include "ablate/variants.h"
#include "common/study/statistics/adaptive_seeds.h"
#include "common/study/statistics/metrics.h"
#include "server/scheduler/model.h"

namespace ablate::server {
namespace {

void AddMember(Database& database, const std::string& sweep, int64_t position,
               const RunDefinition& run, int64_t suite) {
  database.Write(R"(
      INSERT INTO _spec VALUES (?1, ?2, ?3, json_extract(?4, '$.model.layer_mixers'), ?4)
      ON CONFLICT (run) DO NOTHING)",
                 {run.id, run.parameters, run.dataset, run.spec});
  database.Write("INSERT INTO _member VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
                 {sweep, position, run.id, run.label.variant, run.label.placement, run.label.seed,
                  run.label.grid, suite});
}

void AddCandidate(Database& database, const std::string& sweep, int64_t position,
                  const RunDefinition& run, int64_t suite) {
  database.Write("INSERT INTO _candidate VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?8, ?9, ?10)",
                 {sweep, position, run.id, run.label.variant, run.label.placement, run.label.seed,
                  run.label.grid, suite, Serialize(run.execution), run.spec});
}

// A sweep's candidates by position, as the statistics see them.
class Reserve {
 public:
  Reserve(Database& database, std::string sweep) : database_(database), sweep_(std::move(sweep)) {
    auto rule = database.Select(
        "SELECT min_seeds, max_seeds, margin, metric FROM _sweep WHERE name = ?1", {sweep_});
    rule_ = {rule.Only().Int(0), rule.Int(1), rule.Real(2), rule.Text(3)};
    auto row = database.Select(std::format(R"(
        SELECT run, in_reserve, variant, placement, grid,
               json_extract(spec, '$.model.layer_mixers'), {}, seed
        FROM _candidate WHERE sweep = ?1 ORDER BY position)",
                                           kSettingSql),
                               {sweep_});
    while (row.Next()) {
      positions_[row.Text(0)] = results_.size();
      in_reserve_.push_back(row.Integer(1) != 0);
      members_ += in_reserve_.back() ? 0 : 1;
      results_.push_back(
          {.labels = {row.Text(2), row.Text(3), row.Text(4), row.Text(5), row.Text(6)},
           .seed = static_cast<uint64_t>(row.Integer(7)),
           .state = std::string(StateName(RunState::kQueued))});
    }
    scheduled_ = members_;
  }

  // From the views, so that the rule sees what `ablate results` will. They have nothing of a run
  // in reserve, whatever other sweeps have made of it.
  void ReadResults() {
    auto listed = database_.Select(R"(
        SELECT run, state FROM _listed
        WHERE sweep = ?1 AND (position < ?2 OR state != 'cancelled'))",
                                   {sweep_, scheduled_});
    while (listed.Next()) results_[positions_.at(listed.Text(0))].state = listed.Text(1);

    const std::string plain = PlainMetric(rule_.metric);
    auto row = database_.Select(R"(
        SELECT run, metric, value, evaluation FROM results WHERE sweep = ?1 AND metric IN (?2, ?3))",
                                {sweep_, rule_.metric, plain});
    while (row.Next()) {
      RunResult& result = results_[positions_.at(row.Text(0))];
      if (row.Text(1) != (result.labels.is_baseline() ? plain : rule_.metric)) continue;
      result.value = row.Real(2);
      result.evaluation = row.Text(3);
    }
  }

  // False if the rule wants no more for now.
  bool TakeUpWanted(std::vector<RunDefinition>& taken) {
    const size_t before = taken.size();
    const std::vector<bool> wanted = RunsWanted(results_, rule_);
    for (size_t position = 0; position < wanted.size(); ++position) {
      if (!wanted[position] || !in_reserve_[position]) continue;
      in_reserve_[position] = false;
      taken.push_back(TakeUp(static_cast<int64_t>(position)));
    }
    return taken.size() > before;
  }

 private:
  RunDefinition TakeUp(int64_t position) {
    database_.Write("UPDATE _candidate SET in_reserve = 0 WHERE sweep = ?1 AND position = ?2",
                    {sweep_, position});
    auto row = database_.Select(R"(
        SELECT run, variant, placement, grid, spec, execution, suite FROM _candidate
        WHERE sweep = ?1 AND position = ?2)",
                                {sweep_, position});
    row.Only();
    RunDefinition run = DefineRun({row.Text(1), row.Text(2), row.Text(3)},
                                  ParseRunSpec(row.Text(4)), ParseExecution(row.Text(5)));
    run.id = row.Text(0);
    run.evaluations = SuiteNumbered(row.Integer(6));
    AddMember(database_, sweep_, members_++, run, row.Integer(6));
    return run;
  }

  const Suite& SuiteNumbered(int64_t number) {
    const auto [suite, is_new] = suites_.try_emplace(number);
    if (!is_new) return suite->second;
    std::vector<std::string> digests;
    auto row = database_.Select("SELECT evaluation FROM _suite WHERE sweep = ?1 AND suite = ?2",
                                {sweep_, number});
    while (row.Next()) digests.push_back(row.Text(0));
    return suite->second = Suite(std::move(digests));
  }

  Database& database_;
  std::string sweep_;
  SeedRule rule_;
  std::vector<RunResult> results_;
  std::vector<bool> in_reserve_;
  std::map<std::string, size_t> positions_;  // By run.
  std::map<int64_t, Suite> suites_;
  int64_t members_ = 0;
  // The members that the scheduler knows of. A later one that was cancelled, for this sweep or
  // another, is about to be queued.
  int64_t scheduled_ = 0;
};

void DeleteDefinition(Database& database, const std::string& name) {
  database.Write("DELETE FROM _sweep WHERE name = ?1", {name});
  for (const char* table : {"_member", "_candidate", "_suite"}) {
    database.Write(std::format("DELETE FROM {} WHERE sweep = ?1", table), {name});
  }
}

}  // namespace

RunDefinition DefineRun(RunLabel label, const RunSpec& spec, Execution execution) {
  label.seed = static_cast<int64_t>(spec.seed);
  RunDefinition run{.label = std::move(label),
                    .spec = Serialize(spec),
                    .dataset = spec.dataset,
                    .steps = spec.recipe.steps,
                    .parameters = CountParameters(spec.model),
                    .needs_code = !spec.model.python.source.empty(),
                    .execution = std::move(execution)};
  run.spec.shrink_to_fit();
  return run;
}

void DefineSweep(Database& database, const std::string& name, int priority,
                 const std::vector<RunDefinition>& runs, const std::optional<SeedRule>& rule) {
  DeleteDefinition(database, name);
  database.Write("INSERT INTO _sweep (name, priority) VALUES (?1, ?2)", {name, priority});
  if (rule) {
    database.Write(R"(
        UPDATE _sweep SET min_seeds = ?2, max_seeds = ?3, margin = ?4, metric = ?5
        WHERE name = ?1)",
                   {name, rule->min, rule->max, rule->margin, rule->metric});
  }
  std::map<Suite, int64_t> suites = {{Suite(), 0}};
  int64_t position = 0;
  for (const RunDefinition& run : runs) {
    const int64_t suite = suites.try_emplace(run.evaluations, std::ssize(suites)).first->second;
    (rule ? AddCandidate : AddMember)(database, name, position++, run, suite);
  }
  for (const auto& [suite, number] : suites) {
    for (const std::string& digest : suite.digests()) {
      database.Write("INSERT INTO _suite VALUES (?1, ?2, ?3)", {name, number, digest});
    }
  }
}

void DeleteSweep(Database& database, const std::string& name) {
  DeleteDefinition(database, name);
  database.Write("DELETE FROM _origin WHERE sweep = ?1", {name});
}

std::vector<RunDefinition> TakeUpRuns(Database& database, const std::string& name) {
  Reserve reserve(database, name);
  std::vector<RunDefinition> taken;
  do {
    reserve.ReadResults();
  } while (reserve.TakeUpWanted(taken));
  return taken;
}

std::optional<RunLabel> LabelOf(Database& database, const std::string& sweep, int64_t position,
                                const std::string& run) {
  auto row = database.Select(R"(
      SELECT variant, placement, grid, seed FROM _member
      WHERE sweep = ?1 AND position = ?2 AND run = ?3)",
                             {sweep, position, run});
  if (!row.Next()) return std::nullopt;
  return RunLabel{row.Text(0), row.Text(1), row.Text(2), row.Integer(3)};
}

std::map<std::string, int64_t> RunsInReserve(Database& database) {
  std::map<std::string, int64_t> counts;
  auto row = database.Select("SELECT sweep, runs_in_reserve FROM sweeps WHERE runs_in_reserve > 0");
  while (row.Next()) counts[row.Text(0)] = row.Integer(1);
  return counts;
}

}  // namespace ablate::server
