#include "server/store/store.h"

#include <sqlite3.h>

#include <format>
#include <limits>
#include <type_traits>

#include "ablate/variants.h"
#include "common/study/statistics/speeds.h"
#include "server/store/folder.h"
#include "server/store/rank_output.h"
#include "server/store/schema.h"
#include "server/store/snapshot.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// Closing folds a write-ahead log into its database, which must not happen to a refused one.
void RefuseUntouched(Database& database) {
  const int has_log = fs::exists(database.path().string() + "-wal") ? 1 : 0;
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log, nullptr);
  SchemaVersion(database, Migrations().size());
  sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
}

void Save(Database& database, const SweepRemoved& effect) { DeleteSweep(database, effect.name); }

void Save(Database& database, const SweepSteered& effect) {
  const auto& [name, arm, hold] = effect;
  if (arm.empty()) {
    database.Write("UPDATE _sweep SET cancelled = ?2, paused = ?3 WHERE name = ?1",
                   {name, hold.cancelled, hold.paused});
    database.Write("UPDATE _steered_arm SET paused = ?2 WHERE sweep = ?1", {name, hold.paused});
  } else {
    database.Write("REPLACE INTO _steered_arm VALUES (?1, ?2, ?3, ?4)",
                   {name, arm, hold.cancelled, hold.paused});
  }
}

void Save(Database& database, const OfferChanged& effect) {
  database.Write(R"(
      INSERT INTO _worker (name, host) VALUES (?1, ?2)
      ON CONFLICT (name) DO UPDATE SET host = ?2 WHERE host != ?2)",
                 {effect.worker, effect.offer.host});
}

void Save(Database& database, const WorkerDrained& effect) {
  database.Write(R"(
      INSERT INTO _worker (name, drained) VALUES (?1, ?2)
      ON CONFLICT (name) DO UPDATE SET drained = ?2)",
                 {effect.worker, effect.drained});
}

void Save(Database& database, const RunForgotten& effect) {
  for (const char* table : {"_log", "_point", "_result", "_score", "_indicator", "_evaluated",
                            "_rank", "_attempt", "_run", "_spec"}) {
    database.Write(std::format("DELETE FROM {} WHERE run = ?1", table), {effect.id});
  }
}

void Save(Database& database, const Run& run) {
  const std::string asked = Serialize(run.asked);
  const std::string settled = run.settled == run.asked ? asked : Serialize(run.settled);
  database.Write(
      R"(
      INSERT INTO _run (run, state, attempts, crashes, step, saved_step, asked, settled,
                        device_model, message, result_attempt, steps, needs_code, crashed_on,
                        needs_whole_gpu)
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, nullif(?14, ''), ?15)
      ON CONFLICT (run) DO UPDATE SET state = ?2, attempts = ?3, crashes = ?4, step = ?5,
          saved_step = ?6, asked = ?7, settled = ?8, device_model = ?9, message = ?10,
          result_attempt = ?11, crashed_on = nullif(?14, ''), needs_whole_gpu = ?15)",
      {run.id, StateName(run.state), run.attempts, run.crashes, run.step, run.saved_step, asked,
       settled, run.device_model, run.message, run.result_attempt, run.steps, run.needs_code,
       CrashesToText(run.crashed_on), run.needs_whole_gpu});
  if (!run.attempt) return;

  const Attempt& attempt = *run.attempt;
  database.Write(R"(
      UPDATE _attempt SET stop = ?3, rendezvous_host = ?4, rendezvous_port = ?5, device_model = ?6,
          shared_gpu = ?7
      WHERE run = ?1 AND attempt = ?2)",
                 {run.id, attempt.number, attempt.stop, attempt.rendezvous_host,
                  attempt.rendezvous_port, run.device_model, attempt.shared_gpu});
  for (int rank = 0; rank < std::ssize(attempt.ranks); ++rank) {
    const std::optional<Outcome>& outcome = attempt.ranks[rank].outcome;
    if (!outcome) continue;
    database.Write("UPDATE _rank SET outcome = ?4 WHERE run = ?1 AND attempt = ?2 AND rank = ?3",
                   {run.id, attempt.number, rank, OutcomeName(*outcome)});
  }
}

void Save(Database& database, const AttemptStarted& effect) {
  const Attempt& attempt = effect.attempt;
  const Execution& execution = attempt.execution;
  const RunSpec spec = ParseRunSpec(
      database.Select("SELECT spec FROM _spec WHERE run = ?1", {effect.run}).Only().Text(0));
  std::string evaluations;
  for (const std::string& digest : attempt.evaluations.digests()) {
    evaluations += std::format(R"({}"{}")", evaluations.empty() ? "" : ",", digest);
  }
  database.Write(R"(
      INSERT INTO _attempt (run, attempt, execution, ranks, micro_batch, threads, device,
                            evaluations, started_at)
      VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, '[' || nullif(?8, '') || ']',
              strftime('%Y-%m-%dT%H:%M:%fZ', 'now')))",
                 {effect.run, attempt.number, Serialize(execution), execution.ranks,
                  MicroBatch(spec, execution), execution.threads, execution.device, evaluations});
  int index = 0;
  for (const Rank& rank : attempt.ranks) {
    std::string slots;
    for (const int slot : rank.slots) slots += (slots.empty() ? "" : ",") + std::to_string(slot);
    database.Write(
        R"(
        INSERT INTO _rank (run, attempt, rank, worker, incarnation, host, slots)
        VALUES (?1, ?2, ?3, ?4, ?5, (SELECT host FROM _worker WHERE name = ?4), '[' || ?6 || ']'))",
        {effect.run, attempt.number, index, rank.worker.name, rank.worker.incarnation, slots});
    database.Write("INSERT INTO _cursor (run, rank) VALUES (?1, ?2)", {effect.run, index++});
  }
}

void Save(Database& database, const AttemptEnded& effect) {
  database.Write("DELETE FROM _cursor WHERE run = ?1", {effect.run});
  database.Write(R"(
      UPDATE _attempt
      SET outcome = ?3, message = ?4, ended_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now')
      WHERE run = ?1 AND attempt = ?2)",
                 {effect.run, effect.number, effect.outcome, effect.message});
  for (const Outcome fine : {Outcome::kSucceeded, Outcome::kDiverged, Outcome::kInterrupted}) {
    if (effect.outcome == OutcomeName(fine)) return;
  }
  database.Write(R"(
      UPDATE _attempt SET failed_rank = ?3, log_tail = nullif(?4, '')
      WHERE run = ?1 AND attempt = ?2)",
                 {effect.run, effect.number, effect.rank,
                  LogTail(database, {effect.run, effect.number, effect.rank})});
}

// Whether the run's last attempt shared a GPU, or one whose steps it went on from.
bool TrainedOnSharedGpu(Database& database, const std::string& run) {
  return database
      .Select(R"(
          SELECT 1 FROM _attempt AS a, _attempt AS last
          WHERE a.run = ?1 AND a.shared_gpu AND last.run = ?1
            AND last.attempt = (SELECT max(attempt) FROM _attempt WHERE run = ?1)
            AND (a.attempt = last.attempt OR ifnull(a.first_step, 0) < last.first_step))",
              {run})
      .Next();
}

void Save(Database& database, const ResultReached& effect) {
  Metrics metrics = effect.report.metrics;
  if (TrainedOnSharedGpu(database, effect.run)) {
    std::erase_if(metrics, [](const auto& metric) { return IsSpeed(metric.first); });
  }
  if (effect.report.outcome == Outcome::kDiverged) {
    // Whatever the engine said: a missing or finite loss would let the run hide or win.
    metrics.insert({{"train_loss", 0}, {"val_loss", 0}});
    for (auto& [name, value] : metrics) {
      if (name.find("loss") != std::string::npos) value = std::numeric_limits<double>::quiet_NaN();
    }
  }
  for (const auto& [name, value] : metrics) {
    database.Write("INSERT INTO _result VALUES (?1, ?2, ?3)", {effect.run, name, value});
  }
  database.Write("UPDATE _run SET model = nullif(?2, '') WHERE run = ?1",
                 {effect.run, effect.report.model_dir});
}

void Save(Database& database, const RunEvaluated& effect) {
  const auto& [digest, found] = effect.report;
  database.Write("INSERT INTO _evaluated VALUES (?1, ?2, ?3, ?4)",
                 {effect.run, digest, effect.attempt, !found.indicators.empty()});
  for (const auto& [name, value] : found.metrics) {
    database.Write("INSERT INTO _score VALUES (?1, ?2, ?3, ?4)", {effect.run, digest, name, value});
  }
  for (const auto& [layer, mixer, name, value] : found.indicators) {
    database.Write("INSERT OR REPLACE INTO _indicator VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                   {effect.run, digest, layer, mixer, name, value});
  }
}

// These leave nothing to store.
void Save(Database& /*database*/, const SweepDefined& /*effect*/) {}
void Save(Database& /*database*/, const AssignmentsChanged& /*effect*/) {}
void Save(Database& /*database*/, const SiteSetAside& /*effect*/) {}
void Save(Database& /*database*/, const WorkerGone& /*effect*/) {}

}  // namespace

std::vector<std::string> NeededEvaluations(Database& database) {
  std::vector<std::string> digests;
  auto row = database.Select(R"(
      SELECT evaluation FROM _suite
      UNION SELECT value FROM _attempt, json_each(evaluations)
            WHERE run IN (SELECT run FROM _cursor) AND outcome IS NULL)");
  while (row.Next()) digests.push_back(row.Text(0));
  return digests;
}

std::string MessageOf(Database& database, const std::string& run) {
  return database.Select("SELECT max(message) FROM runs WHERE run = ?1", {run}).Only().Text(0);
}

Metrics LatestMetrics(Database& database, const std::string& run) {
  Metrics metrics;
  auto row = database.Select(R"(
      SELECT metric, value FROM _point
      WHERE run = ?1 AND step = (SELECT max(step) FROM _point WHERE run = ?1))",
                             {run});
  while (row.Next()) metrics[row.Text(0)] = row.Real(1);
  return metrics;
}

Store::Store(const fs::path& dir, Journal journal)
    : database_(dir / kDatabaseFile, Database::Access::kWrite) {
  RefuseUntouched(database_);
  // EXTRA syncs the log at each commit, and the folder after a rollback journal's removal. The size
  // limit gives back the space that the log took while a long reader kept it from being reused.
  database_.Execute(std::format(
      "PRAGMA journal_mode = {}; PRAGMA synchronous = EXTRA; PRAGMA journal_size_limit = 67108864",
      journal == Journal::kWriteAhead ? "WAL" : "DELETE"));
  Migrate(database_, Migrations());
  // 32 MiB hold the last page of every running run's curves, with room to spare.
  database_.Execute("PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768");
  database_.Write("UPDATE _location SET dir = ?1 WHERE dir != ?1", {dir.native()});
  if (journal == Journal::kWriteAhead) checkpointer_.emplace(database_);
}

Snapshot Store::Load() {
  running_.clear();
  return LoadSnapshot(database_);
}

std::vector<KnownRun> Store::ListRuns() {
  std::vector<KnownRun> runs;
  auto row = database_.Select(R"(
      SELECT run, dataset, result_attempt, model,
             EXISTS (SELECT 1 FROM _member WHERE run = r.run)
                 OR EXISTS (SELECT 1 FROM _candidate WHERE run = r.run),
             EXISTS (SELECT 1 FROM _cursor WHERE run = r.run),
             CASE WHEN instr(spec, 'init_from') THEN json_extract(spec, '$.model.init_from') END
      FROM _run AS r JOIN _spec USING (run))");
  while (row.Next()) {
    runs.push_back({.id = row.Text(0),
                    .dataset = row.Text(1),
                    .initial_weights = row.Text(6),
                    .has_result = row.Integer(2) != 0,
                    .model = row.Text(3),
                    .wanted = row.Integer(4) != 0,
                    .live = row.Integer(5) != 0});
  }
  return runs;
}

std::string Store::ModelOf(const std::string& run) {
  return database_.Select("SELECT model FROM _run WHERE run = ?1", {run}).Only().Text(0);
}

Store::StoredSpec Store::SpecOf(const std::string& run) {
  auto row = database_.Select("SELECT spec, dataset FROM _spec WHERE run = ?1", {run});
  return {.spec = row.Only().Text(0), .dataset = row.Text(1)};
}

void Store::Record(const Effects& effects) {
  for (const Effect& effect : effects) {
    std::visit(
        [this]<typename Kind>(const Kind& kind) {
          if constexpr (std::is_same_v<Kind, RunChanged>) {
            RecordRun(kind.run);
          } else {
            Save(database_, kind);
          }
        },
        effect);
  }
}

void Store::RecordRun(const Run& run) {
  if (!run.attempt) {
    running_.erase(run.id);
    Save(database_, run);
    return;
  }
  database_.Write("UPDATE _cursor SET step = ?2 WHERE run = ?1 AND rank = 0", {run.id, run.step});
  Run& stored = running_[run.id];
  stored.step = run.step;
  if (stored != run) Save(database_, stored = run);
}

}  // namespace ablate::server
