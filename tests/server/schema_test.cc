#include "server/store/schema.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <map>

#include "common/base/files.h"
#include "common/base/json.h"
#include "server/store/cells.h"
#include "server/store/query.h"
#include "server/store/store.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(SchemaTest, ADatabaseThatIsNotOursOrIsNewerIsRefusedUntouched) {
  const test::TemporaryDirectory newer;
  const test::TemporaryDirectory foreign;
  const test::TemporaryDirectory garbage;
  {
    const Store store(newer.path(), Store::Journal::kWriteAhead);
    Sql(newer.path(), "PRAGMA user_version = 99");
  }
  Sql(foreign.path(), "CREATE TABLE notes (text)");
  garbage.Write(kDatabaseFile, std::string(5000, 'x'));

  for (const auto& [dir, cause] : {std::pair(newer.path(), "upgrade ablate"),
                                   std::pair(foreign.path(), "not a database of ablate"),
                                   std::pair(garbage.path(), "not a database")}) {
    const std::string before = ReadFile(dir / kDatabaseFile);
    EXPECT_THAT(RefusalOf([&] { Store(dir, Store::Journal::kWriteAhead); }), HasSubstr(cause));
    EXPECT_EQ(std::distance(fs::directory_iterator(dir), {}), 1);
    EXPECT_THAT(RefusalOf([&] { QueryDatabase(dir, "SELECT 1"); }), HasSubstr(cause));
    EXPECT_EQ(ReadFile(dir / kDatabaseFile), before);
  }
}

TEST(SchemaTest, AQueryCreatesNoDatabase) {
  const test::TemporaryDirectory dir;
  EXPECT_THAT(RefusalOf([&] { QueryDatabase(dir.path(), "SELECT 1"); }), HasSubstr("no such"));
  EXPECT_TRUE(fs::is_empty(dir.path()));
}

TEST(SchemaTest, AttemptsOfVersionOneAreReadUntouchedAndThenMigrated) {
  const test::TemporaryDirectory dir;
  const fs::path file = dir.path() / kDatabaseFile;
  {
    Database database(file, Database::Access::kWrite);
    Migrate(database, Migrations().first(1));
    database.Execute(R"(
        INSERT INTO _spec VALUES ('r', 1, 'data', '[]', '{}');
        INSERT INTO _attempt (run, attempt, execution, ranks, micro_batch, threads, device, kernels,
                              started_at, outcome)
        VALUES ('r', 1, '{}', 1, 8, 2, 'cpu', NULL, 'then', 'lost'),
               ('r', 2, '{}', 1, 4, 2, 'cpu', 'tuned', 'later', 'succeeded');
        INSERT INTO _rank SELECT run, attempt, 0, 'w', '1', 'host', '[0]', NULL FROM _attempt)");
  }
  const std::string before = Sql(dir.path(), "SELECT * FROM attempts WHERE attempt = 2");
  const std::string bytes = ReadFile(file);
  EXPECT_THAT(QueryDatabase(dir.path(), "SELECT replay FROM attempts WHERE attempt = 2").rows,
              ElementsAre(ElementsAre(Value(int64_t{0}))));
  EXPECT_EQ(ReadFile(file), bytes);

  const Store store(dir.path(), Store::Journal::kRollback);
  EXPECT_EQ(Sql(dir.path(), "SELECT * FROM attempts WHERE attempt = 2"), before + "|0|NULL|NULL|0");
  EXPECT_EQ(Sql(dir.path(), "SELECT replay FROM attempts WHERE attempt = 1"), "NULL");
}

TEST(SchemaTest, AReaderOfAnEarlierSchemaFollowsItsWriterAndItsMigration) {
  const test::TemporaryDirectory dir;
  Database database(dir.path() / kDatabaseFile, Database::Access::kWrite);
  Migrate(database, Migrations().first(1));
  FolderReader reader(dir.path());
  for (int64_t specs = 1; specs <= 3; ++specs) {
    if (specs == 3) Migrate(database, Migrations());
    database.Write("INSERT INTO _spec VALUES (?1, 1, 'data', '[]', '{}')", {std::to_string(specs)});
    for (int again = 0; again < 2; ++again) {
      EXPECT_THAT(reader.Query("SELECT count(*) FROM _spec").rows,
                  ElementsAre(ElementsAre(Value(specs))));
    }
  }
}

// Two rates, each with a baseline and a Python hybrid at two values of an option, as adaptive seeds
// left them in version 3: seed 0 has been taken up and seed 1 is in reserve.
TEST(SchemaTest, SweepsOfVersionThreeGetTheLabelsThatAPlanWouldGiveAndGoOn) {
  const test::TemporaryDirectory dir;
  const SeedRule rule = {.min = 2, .max = 5, .margin = 0.1 + 0.2};
  std::vector<CellLabels> planned;
  {
    Database database(dir.path() / kDatabaseFile, Database::Access::kWrite);
    Migrate(database, Migrations().first(3));
    database.Write("INSERT INTO _sweep VALUES (1, 's', 0, 0, 0, 2, 5, ?1, 'val_loss')",
                   {rule.margin});
    for (int64_t position = 0; position < 12; ++position) {
      RunSpec spec = SmallSpec(position / 6, "data");
      spec.recipe.lr = position % 6 < 3 ? 1e-3 : 1e-2;
      const int64_t window = position % 3;
      const std::string variant = window == 0 ? "standard" : R"(o"wn)";
      std::string text = Serialize(spec);
      const CellLabels baseline = UsualLabels("standard", "uniform", "{}", spec);
      CellLabels& labels = planned.emplace_back(baseline);
      if (window > 0) {
        Json json = ParseJson(text, "spec");
        json["model"]["layer_mixers"][0] = "python";
        json["model"]["python"] = {{"source", "code"}, {"parameters", 5}};
        json["model"]["variant_options"] = {{"window", window}};
        json["variant_versions"]["python"] = 1;
        text = DumpJson(json);
        labels = UsualLabels(variant, "even", std::format(R"({{"window":{}}})", window),
                             ParseRunSpec(text));
        ASSERT_EQ(labels.point, baseline.point);
      }
      database.Write("INSERT INTO _candidate VALUES ('s', ?1, ?1, ?2, ?3, ?4, ?2, ?5, 0, ?6, ?7)",
                     {position, position / 6, variant, labels.placement, labels.grid,
                      Serialize(Execution()), text});
    }
    database.Execute(R"(
        INSERT INTO _spec SELECT run, 1, 'data', json_extract(spec, '$.model.layer_mixers'), spec
        FROM _candidate WHERE NOT in_reserve;
        INSERT INTO _run (run, state, attempts, crashes, steps, step, saved_step, asked, settled,
                          device_model, message, result_attempt)
        SELECT run, 'succeeded', 1, 0, 300, 300, 0, '', '', '', '', 1 FROM _spec;
        INSERT INTO _result SELECT run, 'val_loss', 3.5 FROM _spec;
        INSERT INTO _member SELECT sweep, position, run, variant, placement, seed, grid, suite
        FROM _candidate WHERE NOT in_reserve)");
  }
  const auto row_of = [&](std::string_view view) {
    return Sql(dir.path(), std::format("SELECT * FROM {} WHERE run = '4'", view));
  };
  const std::string run = row_of("runs");
  const std::string result = row_of("results");

  Database database(dir.path() / kDatabaseFile, Database::Access::kWrite);
  Migrate(database, Migrations());
  EXPECT_THAT(row_of("runs"), StartsWith(run + "|"));
  EXPECT_THAT(row_of("results"), StartsWith(result + R"(|o"wn/even|verdict)"));
  EXPECT_EQ(DesignOf(database, "s").seed_rule, rule);
  EXPECT_EQ(TakeUpRuns(database, "s").size(), 6);
  std::map<std::string, std::string> points;
  for (int position = 0; position < 12; ++position) {
    RunLabel label = *Cells(database).LabelOf("s", position, std::to_string(position));
    const std::string& point = planned[position].point;
    EXPECT_EQ(points.try_emplace(label.point, point).first->second, point);
    label.point = point;
    EXPECT_EQ(Serialize(label), Serialize(planned[position]));
  }
  EXPECT_EQ(points.size(), 2);
}

TEST(SchemaTest, MigrationsApplyAllOrNone) {
  const test::TemporaryDirectory dir;
  Database database(dir.path() / kDatabaseFile, Database::Access::kWrite);
  std::vector<std::string_view> migrations = {"CREATE TABLE a (x); INSERT INTO a VALUES (7)"};
  Migrate(database, migrations);
  migrations.insert(migrations.end(), {"ALTER TABLE a ADD y DEFAULT 8", "CREATE TABLE a (again)"});
  EXPECT_THROW(Migrate(database, migrations), Error);
  EXPECT_EQ(Sql(dir.path(), "PRAGMA user_version; SELECT * FROM a"), "1;7");
  migrations.back() = "UPDATE a SET x = x + y";
  Migrate(database, migrations);
  Migrate(database, migrations);
  EXPECT_EQ(Sql(dir.path(), "PRAGMA user_version; SELECT * FROM a"), "3;15|8");
}

}  // namespace
}  // namespace ablate::server
