#include "server/store/store.h"
#include "server/coordinator/ledger.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <thread>

#include "ablate/evaluation.h"
#include "common/base/files.h"
#include "server/scheduler/scheduler.h"
#include "server/store/query.h"
#include "server/store/rank_output.h"
#include "server/store/text.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view kEndless =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";

// A sweep "s" of the runs r0, r1 and r2, all running. The folder's name is awkward on purpose.
class StoreTest : public ::testing::Test {
 protected:
  StoreTest() {
    fs::create_directory(dir_);
    store_.emplace(dir_, Store::Journal::kWriteAhead);
    Submit("s", {0, 1, 2});
    Apply(WorkerPolled{{"w", "1"}, CpuSlots(6)});
  }

  void Apply(const Input& input) { store_->Record(scheduler_.Apply(Time{}, input)); }

  void Submit(const std::string& sweep, const std::vector<int>& seeds,
              const std::vector<std::string>& evaluations = {}) {
    SweepSubmitted input{.name = sweep};
    std::vector<RunDefinition> runs;
    for (const int seed : seeds) {
      runs.push_back({.id = std::format("r{}", seed),
                      .labels = std::make_shared<CellLabels>(
                          UsualLabels("standard", "uniform", "{}", SmallSpec(seed, "data"))),
                      .spec = Serialize(SmallSpec(seed, "data")),
                      .seed = seed,
                      .dataset = "data",
                      .steps = 300,
                      .parameters = 1234,
                      .evaluations = Suite(evaluations)});
      input.runs.push_back({runs.back().id, 300, {.threads = 2}, Suite(evaluations)});
    }
    DefineSweep(store_->database(), sweep, 0, runs);
    Apply(input);
  }

  void Finish(const std::string& run, Outcome outcome, const Metrics& metrics = {}) {
    Apply(RankFinished{{run, 1, 0},
                       {.outcome = outcome,
                        .metrics = metrics,
                        .model_dir = outcome == Outcome::kSucceeded ? "model-1" : ""}});
  }

  void Evaluate(const std::string& digest, const Measurements& found) {
    Apply(RankEvaluated{{"r0", scheduler_.FindRun("r0")->attempts, 0}, {digest, found}});
  }

  size_t Events(int attempt, int64_t first, const std::vector<Event>& events) {
    return StoreEvents(store_->database(), {"r0", attempt, 0}, first, events).size();
  }

  void Log(int64_t offset, std::string_view bytes) {
    StoreLog(store_->database(), {"r0", 1, 0}, offset, bytes);
  }

  std::string StoredLog() const {
    std::string text;
    for (const auto& row : QueryDatabase(dir_, "SELECT text FROM logs ORDER BY position").rows) {
      text += std::get<std::string>(row[0]);
    }
    return text;
  }

  std::string Refusal(const std::string& sql, const QueryLimits& limits = {}) const {
    return RefusalOf([&] { QueryDatabase(dir_, sql, {}, limits); });
  }

  const fs::path& dir() const { return dir_; }
  std::optional<Store>& store() { return store_; }
  const Scheduler& scheduler() const { return scheduler_; }

 private:
  test::TemporaryDirectory root_;
  fs::path dir_ = fs::canonical(root_.path()) / "it's 100%? #1";
  std::optional<Store> store_;
  Scheduler scheduler_{{}, {}, Time{}};
};

TEST_F(StoreTest, ARestartFindsWhatTheSchedulerKnew) {
  Submit("t", {3, 0});
  Apply(RankAdvanced{{"r0", 1, 0}, 17, 10});
  Finish("r1", Outcome::kCrashed);
  Submit("s", {2, 1, 0});
  Apply(SteerSweep{Steering::kCancel, "t"});
  store().emplace(dir(), Store::Journal::kWriteAhead);

  const Snapshot snapshot = store()->Load();
  EXPECT_TRUE(
      snapshot.sweeps ==
      (std::vector<Sweep>{
          {"t", true, {"r3", "r0"}, 0, false, std::vector<Suite>(2), {"baseline", "baseline"}},
          {"s",
           false,
           {"r2", "r1", "r0"},
           0,
           false,
           std::vector<Suite>(3),
           {"baseline", "baseline", "baseline"}}}));
  const Scheduler restarted({}, snapshot, Time{});
  for (const std::string id : {"r0", "r1", "r2", "r3"}) {
    EXPECT_TRUE(*restarted.FindRun(id) == *scheduler().FindRun(id)) << id;
  }
  EXPECT_EQ(restarted.RanksOf({"w", "1"}).size(), 3U);
}

TEST_F(StoreTest, AnAttemptSaysWhatRan) {
  const std::string sql =
      "SELECT replay, fallback, packages, shared_gpu FROM attempts WHERE run = 'r0'";
  EXPECT_EQ(Sql(dir(), sql), "NULL|NULL|NULL|0");
  Events(1, 0,
         {Started{.kernels = "portable",
                  .device = "cpu",
                  .replay = true,
                  .fallback = "the loss differs",
                  .packages = {{"einops", "0.8"}}}});
  EXPECT_EQ(Sql(dir(), sql), R"(1|the loss differs|{"einops":"0.8"}|0)");
}

TEST_F(StoreTest, ASpeedIsKeptOnlyIfNoneOfItsStepsSharedAGpu) {
  Apply(WorkerLeft{{"w", "1"}});
  Submit("s", {3, 4, 5});
  Offer offer = CpuSlots(3);
  offer.device = "cuda";
  offer.gpus = {"0"};
  Apply(WorkerPolled{{"w", "2"}, offer});
  const Metrics metrics = {{"val_loss", 3},
                           {"tokens_per_second", 9},
                           {"peak_share", 0.1},
                           {"decode_tokens_per_second", 9}};
  Finish("r3", Outcome::kOutOfMemory);
  Finish("r4", Outcome::kOutOfMemory);
  store().emplace(dir(), Store::Journal::kWriteAhead);
  for (const server::Run& run : store()->Load().runs) {
    EXPECT_TRUE(run == *scheduler().FindRun(run.id)) << run.id;
  }
  Finish("r5", Outcome::kSucceeded, metrics);
  // Alone, r3 starts over and r4 goes on from a checkpoint.
  for (const auto& [run, step] : {std::pair("r3", 0), std::pair("r4", 100)}) {
    const std::vector<Event> events = {Started{step, "tuned", "cuda", 2, 6}};
    StoreEvents(store()->database(), {run, 2, 0}, 0, events);
    Apply(RankFinished{{run, 2, 0}, {.outcome = Outcome::kSucceeded, .metrics = metrics}});
  }
  EXPECT_EQ(Sql(dir(), "SELECT run, count(*), max(metric) FROM results GROUP BY run"),
            "r3|4|val_loss;r4|1|val_loss;r5|1|val_loss");
  EXPECT_EQ(Sql(dir(), "SELECT shared_gpu FROM attempts WHERE run = 'r4' ORDER BY attempt"), "1;0");
}

TEST_F(StoreTest, TheViewsShowTheLatestDefinitionAndDroppedRunsStayCached) {
  Events(1, 0, {Started{0, "tuned", "cpu", 2, 6}});
  Finish("r0", Outcome::kSucceeded, {{"val_loss", 3.5}});
  EXPECT_EQ(Sql(dir(),
                "SELECT sweep, variant, placement, seed, grid, state, attempts, parameters, steps, "
                "layer_mixers, message, model_dir FROM runs WHERE run = 'r0'"),
            R"(s|standard|uniform|0|{}|succeeded|1|1234|300|["standard","standard"]|NULL|)" +
                (dir() / "runs/r0/model-1").string());
  EXPECT_EQ(Sql(dir(),
                "SELECT attempt, worker, kernels, device, threads, micro_batch, outcome "
                "FROM attempts WHERE run = 'r0'"),
            "1|w|tuned|cpu|2|6|succeeded");
  EXPECT_EQ(Sql(dir(), "SELECT run, layer, mixer, indicator, value FROM indicators"), "");

  Submit("s", {1});
  EXPECT_EQ(Sql(dir(), "SELECT run, model_dir FROM runs; SELECT * FROM results"), "r1|NULL");
  Submit("s", {0});
  EXPECT_EQ(Sql(dir(), "SELECT sweep, run, metric, value FROM results"), "s|r0|val_loss|3.5");
}

TEST_F(StoreTest, EachSweepSeesItsOwnEvaluationsAndStateAlsoAfterARestart) {
  Submit("s", {0}, {"a"});
  Submit("t", {0}, {"b", "c"});
  Finish("r0", Outcome::kSucceeded, {{"val_loss", 3}});
  Events(2, 0, {Started{0, "tuned", "cpu", 2, 6, "0.1", "2.9"}});
  Evaluate("a", {{{"piqa.acc", 0.5}}});
  Evaluate("b", {{{"piqa.acc", kNan}}});
  const std::string states = "SELECT sweep, state, attempts, evaluated, evaluations FROM runs";
  EXPECT_EQ(Sql(dir(), states), "s|succeeded|1|1|1;t|running|1|1|2");
  EXPECT_EQ(Sql(dir(),
                "SELECT sweep, metric, is_nan, evaluation, kind, libtorch_version FROM results "
                "JOIN attempts USING (run, attempt) ORDER BY sweep, metric"),
            "s|piqa.acc|0|a|evaluation|2.9;s|val_loss|0|NULL|training|NULL;"
            "t|piqa.acc|1|b|evaluation|2.9;t|val_loss|0|NULL|training|NULL");

  const Scheduler restarted({}, store()->Load(), Time{});
  EXPECT_TRUE(*restarted.FindRun("r0") == *scheduler().FindRun("r0"));
  EXPECT_TRUE(restarted.sweeps().at("t").suites == scheduler().sweeps().at("t").suites);

  Submit("t", {0}, {"d"});
  EXPECT_THAT(NeededEvaluations(store()->database()), ElementsAre("a", "b", "c", "d"));
  Apply(SteerSweep{Steering::kCancel, "t"});
  Evaluate("c", {});
  EXPECT_EQ(Sql(dir(), states), "s|succeeded|1|1|1;t|cancelled|1|0|1");
  EXPECT_THAT(NeededEvaluations(store()->database()), ElementsAre("a", "d"));
}

TEST_F(StoreTest, TheAveragesAreThoseOfAblateEvalOnceAllSevenTasksAreThere) {
  std::vector<std::string> tasks(kAveragedTasks.begin(), kAveragedTasks.end());
  tasks.insert(tasks.begin(), "lambada_openai");
  Submit("s", {0}, tasks);
  Submit("fewer", {0}, {tasks.begin(), tasks.end() - 1});
  Finish("r0", Outcome::kSucceeded);
  const auto averages = [&] {
    Metrics stored;
    for (const auto& row :
         QueryDatabase(dir(), "SELECT sweep || metric, value FROM results WHERE metric GLOB 'av*'")
             .rows) {
      stored[std::get<std::string>(row[0]).substr(1)] = std::get<double>(row[1]);
    }
    return stored;
  };
  Metrics all;
  for (const std::string& task : tasks) {
    EXPECT_TRUE(averages().empty());
    Metrics found = {{task + ".acc_norm", 1}};
    for (const std::string_view metric : kAveragedMetrics) {
      found[MetricName(task, metric, false, 0)] = static_cast<double>(all.size() + found.size());
    }
    all.insert(found.begin(), found.end());
    Evaluate(task, {found});
  }
  EXPECT_EQ(averages().size(), kAveragedMetrics.size());
  EXPECT_EQ(averages(), Averages(all));
}

TEST_F(StoreTest, IndicatorsAreThoseThatWereAskedForLastAndGoWithTheirRun) {
  const std::string shown = "SELECT run, layer, mixer, indicator, value FROM indicators";
  Submit("s", {0}, {"a"});
  Submit("t", {0}, {"b"});
  Finish("r0", Outcome::kSucceeded);
  Evaluate("b", {.indicators = {{1, "standard", "sink", 2}}});
  Evaluate("a", {{{"x", 1}}, {{1, "standard", "sink", 1}}});
  EXPECT_EQ(Sql(dir(), shown), "r0|1|standard|sink|2.0");
  Submit("t", {1});
  EXPECT_EQ(Sql(dir(), shown), "r0|1|standard|sink|1.0");
  Submit("s", {1});
  Apply(ForgetRuns{{"r0"}});
  EXPECT_EQ(Sql(dir(), "SELECT run FROM _indicator UNION SELECT run FROM _score"), "");
}

TEST_F(StoreTest, ADivergedRunSortsLastAndShowsInAMean) {
  Finish("r0", Outcome::kDiverged, {{"train_loss", -kInfinity}, {"tokens_per_second", 5}});
  Finish("r1", Outcome::kSucceeded, {{"val_loss", 4}});
  Finish("r2", Outcome::kSucceeded, {{"val_loss", 3}});
  const std::string losses = "FROM results WHERE metric = 'val_loss'";
  EXPECT_EQ(Sql(dir(), "SELECT run " + losses + " ORDER BY value"), "r2;r1;r0");
  EXPECT_EQ(Sql(dir(), "SELECT avg(value), count(value), sum(is_nan) " + losses), "Inf|3|1");
  EXPECT_EQ(Sql(dir(), "SELECT metric, value FROM results WHERE run = 'r0' ORDER BY metric"),
            "tokens_per_second|5.0;train_loss|Inf;val_loss|Inf");
}

TEST_F(StoreTest, NanAndInfinitiesCanBeToldApart) {
  Events(1, 0, {Progress{1, {{"a", kNan}, {"b", kInfinity}, {"c", -kInfinity}}}});
  EXPECT_EQ(Sql(dir(), "SELECT value, is_nan FROM curves ORDER BY metric"), "Inf|1;Inf|0;-Inf|0");
  EXPECT_TRUE(std::isnan(LatestMetrics(store()->database(), "r0").at("a")));
}

TEST_F(StoreTest, AResumeLeavesOneValueAStep) {
  const auto point = [](int step, double value) { return Progress{step, {{"loss", value}}}; };
  // Step 1 was saved but never reported.
  EXPECT_EQ(Events(1, 0, {point(2, 1), point(3, 1), point(4, 1)}), 3U);
  Finish("r0", Outcome::kInterrupted);
  const std::vector<Event> replay = {Started{2, "tuned", "cpu"}, point(1, 1), point(2, 1)};
  EXPECT_EQ(Events(2, 0, replay), 3U);
  EXPECT_EQ(Events(2, 2, {point(2, 1), point(3, 2)}), 1U);
  EXPECT_EQ(Events(2, 0, replay), 0U);
  EXPECT_EQ(Sql(dir(), "SELECT step, value FROM curves ORDER BY step"), "1|1.0;2|1.0;3|2.0");
  EXPECT_THAT(RefusalOf([&] { Events(2, 5, {point(5, 2)}); }), HasSubstr("4 is due"));
}

TEST_F(StoreTest, ALogSurvivesAnyCutsAndRepeats) {
  std::string log;
  for (int i = 0; i < 3000; ++i) log += "é, € and 😀\n";
  std::mt19937 random(1);
  Database::Transaction transaction(store()->database());
  for (size_t sent = 0; sent < log.size();) {
    const size_t from = sent - std::min<size_t>(sent, random() % 4);
    const std::string part = log.substr(from, random() % 500 == 0 ? 20'000 : random() % 9);
    Log(static_cast<int64_t>(from), part);
    sent = std::max(sent, from + part.size());
  }
  transaction.Commit();
  EXPECT_EQ(StoredLog(), log);
}

TEST_F(StoreTest, ALogCanBeFollowedByPosition) {
  const auto from = [&](int position) {
    return Sql(dir(), std::format("SELECT text, next_position FROM logs WHERE position >= {} "
                                  "ORDER BY position",
                                  position));
  };
  Log(0, "a\xC3");
  EXPECT_EQ(from(0), "a|1");
  Log(2, "\xA9z");
  EXPECT_EQ(from(1), "éz|4");
  EXPECT_EQ(from(4), "");
  Log(90, "leap");
  EXPECT_EQ(from(4), "leap|94");
}

TEST_F(StoreTest, AForgottenRunLeavesNoRow) {
  Events(1, 0, {Progress{1, {{"lr", 1}}}});
  Log(0, "text");
  Finish("r0", Outcome::kSucceeded, {{"val_loss", 1}});
  Submit("s", {1});
  std::string uses;
  for (const KnownRun& run : store()->ListRuns()) {
    uses += std::format("{} {} {} {};", run.id, run.wanted, run.live, run.model);
  }
  EXPECT_EQ(uses, "r0 false false model-1;r1 true true ;r2 false true ;");
  Apply(ForgetRuns{{"r0", "r1", "r2"}});
  EXPECT_EQ(Sql(dir(),
                "SELECT run FROM _spec UNION SELECT run FROM attempts UNION SELECT run FROM curves "
                "UNION SELECT run FROM logs"),
            "r1;r2");
}

TEST_F(StoreTest, AFloodOfBadBytesKeepsItsEndAsText) {
  const std::string flood(3 * kLogBytesKept, '\xFF');
  Log(0, flood);
  Log(std::ssize(flood) + 100, std::string("a\0b: the cause\n", 15));
  const std::string kept = StoredLog();
  EXPECT_THAT(kept, EndsWith("??a?b: the cause\n"));
  EXPECT_LE(std::ssize(kept), kLogBytesKept);
  EXPECT_GT(std::ssize(kept), kLogBytesKept * 9 / 10);
}

TEST_F(StoreTest, PathsFollowAMovedFolder) {
  Finish("r0", Outcome::kSucceeded, {{"val_loss", 1}});
  store().reset();
  const fs::path moved = dir().string() + " moved";
  fs::rename(dir(), moved);
  const std::string sql = "SELECT model_dir FROM runs JOIN results USING (run)";
  const std::string expected = moved / "runs/r0/model-1";
  EXPECT_THAT(QueryDatabase(moved, sql).rows, ElementsAre(ElementsAre(Value(expected))));
  store().emplace(moved, Store::Journal::kWriteAhead);
  EXPECT_EQ(Sql(moved, sql), expected);
}

TEST_F(StoreTest, ALongReaderDoesNotHoldUpTheWriterAndTheLogThenStartsOver) {
  const fs::path log = dir() / "results.db-wal";
  constexpr uintmax_t kSizeLimit = 64 << 20;
  Database reader(dir() / kDatabaseFile, Database::Access::kRead);
  reader.Execute("BEGIN; SELECT * FROM runs");
  store()->database().Execute("CREATE TABLE filler AS SELECT zeroblob(70 << 20)");
  Finish("r0", Outcome::kSucceeded, {{"val_loss", 1}});
  EXPECT_EQ(Sql(dir(), "SELECT count(*) FROM results"), "1");
  EXPECT_GT(fs::file_size(log), kSizeLimit);

  reader.Execute("COMMIT");
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (fs::file_size(log) > kSizeLimit) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    store()->database().Execute("UPDATE _run SET step = step + 1");
    std::this_thread::sleep_for(Time(10));
  }
}

TEST_F(StoreTest, ANetworkFileSystemGetsARollbackJournal) {
  EXPECT_EQ(NetworkFileSystemName(0x6969), "NFS");
  EXPECT_EQ(NetworkFileSystemName(0xEF53), "");
  EXPECT_EQ(Sql(dir(), "PRAGMA journal_mode"), "wal");
  EXPECT_EQ(JournalFor(dir(), ""), Store::Journal::kWriteAhead);
  store().emplace(dir(), JournalFor(dir(), "NFS"));
  EXPECT_EQ(Sql(dir(), "PRAGMA journal_mode"), "delete");
  EXPECT_EQ(QueryDatabase(dir(), "SELECT * FROM runs").rows.size(), 3U);
}

TEST_F(StoreTest, AQueryBindsAndReturnsEveryKindOfValue) {
  const std::vector<Value> values = {{}, int64_t{1} << 62, -kInfinity, "", "'; DROP TABLE _run"};
  EXPECT_THAT(QueryDatabase(dir(), "; SELECT ?1, ?2, ?3, ?4, ?5; -- end", values).rows,
              ElementsAre(values));
  EXPECT_THAT(QueryDatabase(dir(), "SELECT run AS id FROM runs WHERE 0").columns,
              ElementsAre("id"));
  EXPECT_EQ(QueryDatabase(dir(), "SELECT value FROM runs, json_each(layer_mixers)").rows.size(),
            6U);
  for (const char* sql :
       {"PRAGMA table_info(curves)", "SELECT * FROM pragma_table_info('curves')"}) {
    EXPECT_EQ(QueryDatabase(dir(), sql).rows.size(), 5U) << sql;
  }
}

TEST_F(StoreTest, AQueryCannotWriteAttachOrLoad) {
  const std::string other = fs::canonical(dir() / "..") / "other.db";
  for (const std::string& sql : std::vector<std::string>{
           "DELETE FROM _run", "DROP VIEW runs", "CREATE TEMP TABLE t (x)", "BEGIN", "VACUUM",
           "WITH x AS (SELECT 1) UPDATE _run SET step = 1 RETURNING run", "PRAGMA user_version = 9",
           "PRAGMA journal_mode = DELETE", "PRAGMA wal_checkpoint", "SELECT 1; DELETE FROM _run",
           "VACUUM INTO '" + other + "'", "ATTACH '" + other + "' AS other"}) {
    EXPECT_THAT(Refusal(sql), HasSubstr("can only read")) << sql;
  }
  EXPECT_THAT(Refusal("SELECT load_extension('" + other + "')"), HasSubstr("not authorized"));
  EXPECT_FALSE(fs::exists(other));
  EXPECT_EQ(Sql(dir(), "SELECT count(*), sum(step) FROM runs"), "3|0");
}

TEST_F(StoreTest, ABadOrEndlessQueryIsRefusedWithItsCause) {
  const std::string endless(kEndless);
  EXPECT_THAT(Refusal("SELECT nothing_here FROM runs"), HasSubstr("no such column"));
  EXPECT_THAT(Refusal(" -- only this"), HasSubstr("empty"));
  EXPECT_THAT(Refusal("SELECT 1; SELECT 2"), HasSubstr("several statements"));
  EXPECT_THAT(Refusal("SELECT ?1"), HasSubstr("1 parameters"));
  EXPECT_THAT(Refusal("SELECT zeroblob(1e9)"), HasSubstr("too big"));
  EXPECT_THAT(Refusal(endless + "SELECT i FROM n", {.rows = 9}), HasSubstr("more than 9 rows"));
  EXPECT_EQ(Refusal(endless + "SELECT i FROM n LIMIT 9", {.rows = 9}), "(accepted)");
  EXPECT_THAT(Refusal(endless + "SELECT i FROM n", {.bytes = 99}), HasSubstr("than 99 bytes"));
  EXPECT_THAT(Refusal(endless + "SELECT max(i) FROM n", {.time = Time(50)}), HasSubstr("0.05 s"));
}

TEST(TextTest, ShorteningAndFlatteningLeaveValidText) {
  EXPECT_EQ(Abridged("start€€€€end", 12), "start? [...] €end");
  EXPECT_EQ(OneLine("a\n\x1B[2J\xC2\x9B\xED\xA0\x80é"), "a  [2J  ???é");
  EXPECT_EQ(LastLines("one\ntwo\r\n\nthree\x1B.\n", 2, 99), "two\nthree .");
  EXPECT_EQ(LastLines("€€", 2, 4), "?€");
}

}  // namespace
}  // namespace ablate::server
