#include "server/store/definition.h"

#include <algorithm>
#include <format>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "ablate/variants.h"
#include "common/core/identity/identity.h"
#include "common/study/placed_run.h"
#include "common/study/procedures/procedure.h"
#include "server/scheduler/model.h"
#include "server/store/cells.h"

namespace ablate::server {
namespace {

void AddSpec(Database& database, const RunDefinition& run) {
  database.Write(R"(
      INSERT INTO _spec VALUES (?1, ?2, ?3, json_extract(?4, '$.model.layer_mixers'), ?4)
      ON CONFLICT (run) DO NOTHING)",
                 {run.id, run.parameters, run.dataset, run.spec});
}

// A sweep's candidates, as the procedures see them.
class Reserve {
 public:
  Reserve(Database& database, std::string sweep)
      : database_(database),
        sweep_(std::move(sweep)),
        design_(DesignOf(database, sweep_)),
        cells_(database) {
    auto row = database.Select(
        "SELECT run, cell, seed, in_reserve FROM _candidate WHERE sweep = ?1 ORDER BY position",
        {sweep_});
    while (row.Next()) {
      Remember({.labels = cells_.Numbered(sweep_, row.Integer(1)),
                .seed = static_cast<uint64_t>(row.Integer(2)),
                .state = "queued",
                .id = row.Text(0)},
               row.Integer(1), row.Integer(3) != 0);
    }
    scheduled_ = std::ssize(members_);
  }

  // False if no more are wanted for now. The results come from the views, as those of the tables
  // do. They have nothing of a run in reserve, whatever other sweeps have made of it.
  bool TakeUpWanted(std::vector<RunDefinition>& taken) {
    auto listed = database_.Select(R"(
        SELECT l.run, cell, state FROM _listed AS l CROSS JOIN _member USING (sweep, position)
        WHERE sweep = ?1 AND (position < ?2 OR state != 'cancelled'))",
                                   {sweep_, scheduled_});
    while (listed.Next()) {
      const std::string key = KeyOf(listed.Text(0), cells_.Numbered(sweep_, listed.Integer(1)));
      runs_[members_.at(key)].state = listed.Text(2);
    }
    const auto results = [&](const std::string& metric) {
      Scores scores;
      auto row = database_.Select(
          "SELECT run, value, state, evaluation FROM results WHERE sweep = ?1 AND metric = ?2",
          {sweep_, metric});
      while (row.Next()) scores[row.Text(0)] = {row.Real(1), row.Text(2), row.Text(3)};
      return scores;
    };
    const size_t before = taken.size();
    for (RunResult& run : Replay(design_, runs_, results).runs) {
      if (run.is_unlisted()) run.id = MakeCandidate(run);
      if (in_reserve_.contains(KeyOf(run.id, run.labels))) taken.push_back(TakeUp(run));
    }
    return taken.size() > before;
  }

 private:
  bool IsOfSearch(const CellLabels& labels) const { return design_.search && IsSearched(labels); }

  // A search's arm may have a run that another cell has too.
  std::string KeyOf(const std::string& run, const CellLabels& labels) const {
    return IsOfSearch(labels) ? run + Serialize(labels) : run;
  }

  void Remember(RunResult run, int64_t cell, bool is_in_reserve) {
    (is_in_reserve ? in_reserve_ : members_)[KeyOf(run.id, run.labels)] = runs_.size();
    if (IsOfSearch(run.labels)) {
      searched_[{run.labels, run.seed}] = std::ssize(runs_);
      searched_cells_[run.labels] = cell;
    }
    next_cell_ = std::max(next_cell_, cell + 1);
    runs_.push_back(std::move(run));
  }

  std::pair<RunSpec, Execution> CandidateAt(int64_t position) {
    auto row = database_.Select(
        "SELECT spec, execution FROM _candidate WHERE sweep = ?1 AND position = ?2",
        {sweep_, position});
    row.Only();
    return {ParseRunSpec(row.Text(0)), ParseExecution(row.Text(1))};
  }

  // Puts a run that the submission did not list in reserve, and returns its id.
  std::string MakeCandidate(RunResult run) {
    CellLabels pattern = PatternOf(run.labels);
    const int64_t position = searched_.at({pattern, run.seed});
    pattern.stage = kVerdictStage;
    const Budget& budget =
        std::ranges::find(design_.search->cells, pattern, &SearchedCell::labels)->budget;
    auto [spec, execution] = CandidateAt(position);
    KeepStandard(StandardLayersOf(run.labels), budget, spec, execution);
    run.id = RunId(spec);

    const auto [cell, is_new] = searched_cells_.try_emplace(run.labels, next_cell_);
    if (is_new) {
      database_.Write("INSERT INTO _cell VALUES (?1, ?2, ?3)",
                      {sweep_, cell->second, Serialize(run.labels)});
    }
    database_.Write(R"(
        INSERT INTO _candidate
        SELECT sweep, ?3, ?4, 1, variant, placement, seed, grid, suite, ?5, ?6, ?7
        FROM _candidate WHERE sweep = ?1 AND position = ?2)",
                    {sweep_, position, std::ssize(runs_), run.id, Serialize(execution),
                     Serialize(spec), cell->second});
    Remember(run, cell->second, /*is_in_reserve=*/true);
    return run.id;
  }

  RunDefinition TakeUp(const RunResult& wanted) {
    const std::string key = KeyOf(wanted.id, wanted.labels);
    const auto position = static_cast<int64_t>(in_reserve_.at(key));
    auto row = database_.Select(
        "SELECT spec, execution, suite FROM _candidate WHERE sweep = ?1 AND position = ?2",
        {sweep_, position});
    row.Only();
    RunDefinition run = DefineRun(std::make_shared<CellLabels>(wanted.labels),
                                  ParseRunSpec(row.Text(0)), ParseExecution(row.Text(1)));
    run.id = wanted.id;
    run.evaluations = SuiteNumbered(row.Integer(2));
    AddSpec(database_, run);
    database_.Write(R"(
        INSERT INTO _member SELECT sweep, ?3, run, variant, placement, seed, grid, suite, cell
        FROM _candidate WHERE sweep = ?1 AND position = ?2)",
                    {sweep_, position, std::ssize(members_)});
    database_.Write("UPDATE _candidate SET in_reserve = 0 WHERE sweep = ?1 AND position = ?2",
                    {sweep_, position});
    members_.insert(in_reserve_.extract(key));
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
  Design design_;
  Cells cells_;
  std::vector<RunResult> runs_;
  std::unordered_map<std::string, size_t> members_;  // Their places in `runs_`, by KeyOf.
  std::unordered_map<std::string, size_t> in_reserve_;
  std::map<std::pair<CellLabels, uint64_t>, int64_t> searched_;  // Likewise, with the seed.
  std::map<CellLabels, int64_t> searched_cells_;
  int64_t next_cell_ = 0;
  std::map<int64_t, Suite> suites_;
  // The members that the scheduler knows of. A later one that was cancelled, for this sweep or
  // another, is about to be queued.
  int64_t scheduled_ = 0;
};

void DeleteDefinition(Database& database, const std::string& name) {
  database.Write("DELETE FROM _sweep WHERE name = ?1", {name});
  for (const char* table : {"_member", "_candidate", "_suite", "_cell", "_steered_arm"}) {
    database.Write(std::format("DELETE FROM {} WHERE sweep = ?1", table), {name});
  }
}

}  // namespace

RunDefinition DefineRun(std::shared_ptr<const CellLabels> labels, const RunSpec& spec,
                        Execution execution) {
  RunDefinition run{.labels = std::move(labels),
                    .spec = Serialize(spec),
                    .seed = static_cast<int64_t>(spec.seed),
                    .dataset = spec.dataset,
                    .steps = spec.recipe.steps,
                    .parameters = CountParameters(spec.model),
                    .needs_code = spec.model.has_python(),
                    .execution = std::move(execution)};
  run.spec.shrink_to_fit();
  return run;
}

void DefineSweep(Database& database, const std::string& name, int priority,
                 const std::vector<RunDefinition>& runs, const Design& design) {
  DeleteDefinition(database, name);
  database.Write("INSERT INTO _sweep (name, priority, design) VALUES (?1, ?2, ?3)",
                 {name, priority, Serialize(design)});
  if (const std::optional<SeedRule>& rule = design.seed_rule) {
    database.Write(R"(
        UPDATE _sweep SET min_seeds = ?2, max_seeds = ?3, margin = ?4, metric = ?5
        WHERE name = ?1)",
                   {name, rule->min, rule->max, rule->margin, rule->metric});
  }
  std::map<Suite, int64_t> suites = {{Suite(), 0}};
  std::map<CellLabels, int64_t> cells;
  int64_t position = 0;
  for (const RunDefinition& run : runs) {
    const int64_t suite = suites.try_emplace(run.evaluations, std::ssize(suites)).first->second;
    const CellLabels& labels = *run.labels;
    const int64_t cell = cells.try_emplace(labels, std::ssize(cells)).first->second;
    if (design.has_procedure()) {
      database.Write(
          "INSERT INTO _candidate VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
          {name, position++, run.id, labels.variant, labels.placement, run.seed, labels.grid, suite,
           Serialize(run.execution), run.spec, cell});
    } else {
      AddSpec(database, run);
      database.Write("INSERT INTO _member VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                     {name, position++, run.id, labels.variant, labels.placement, run.seed,
                      labels.grid, suite, cell});
    }
  }
  for (const auto& [labels, cell] : cells) {
    database.Write("INSERT INTO _cell VALUES (?1, ?2, ?3)", {name, cell, Serialize(labels)});
  }
  for (const auto& [suite, number] : suites) {
    for (const std::string& digest : suite.digests()) {
      database.Write("INSERT INTO _suite VALUES (?1, ?2, ?3)", {name, number, digest});
    }
  }
}

Design DesignOf(Database& database, const std::string& name) {
  return ParseDesign(
      database.Select("SELECT design FROM _sweep WHERE name = ?1", {name}).Only().Text(0));
}

void DeleteSweep(Database& database, const std::string& name) {
  DeleteDefinition(database, name);
  database.Write("DELETE FROM _origin WHERE sweep = ?1", {name});
  database.Write("DELETE FROM _sweep_file WHERE sweep = ?1", {name});
}

std::vector<RunDefinition> TakeUpRuns(Database& database, const std::string& name) {
  Reserve reserve(database, name);
  std::vector<RunDefinition> taken;
  while (reserve.TakeUpWanted(taken)) {
  }
  return taken;
}

int64_t RunsInReserve(Database& database, const std::string& name) {
  return database.Select("SELECT runs_in_reserve FROM sweeps WHERE sweep = ?1", {name})
      .Only()
      .Integer(0);
}

}  // namespace ablate::server
