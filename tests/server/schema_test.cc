#include "server/store/schema.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/files.h"
#include "server/store/query.h"
#include "server/store/store.h"
#include "tests/server/support.h"
#include "tests/support/temporary_directory.h"

namespace ablate::server {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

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
