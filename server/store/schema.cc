#include "server/store/schema.h"

#include <array>
#include <format>

#include "common/base/error.h"

namespace ablate::server {
namespace {

constexpr int64_t kApplicationId = 0x41424C54;  // "ABLT".

constexpr auto kMigrations = std::to_array<std::string_view>({
#include "migrations.inc"
});

}  // namespace

std::span<const std::string_view> Migrations() { return kMigrations; }

size_t SchemaVersion(Database& database, size_t newest) {
  auto row = database.Select(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
      "FROM pragma_application_id, pragma_user_version");
  const int64_t application = row.Only().Integer(0);
  const int64_t version = row.Integer(1);
  if (application == 0 && version == 0 && row.Integer(2) == 0) return 0;
  if (application != kApplicationId || version < 1) {
    throw BadInput(std::format("{}: not a database of ablate; move it away or use another folder",
                               database.path().string()));
  }
  if (static_cast<size_t>(version) > newest) {
    throw BadInput(std::format(
        "{}: its schema is version {}, newer than this ablate's {}; upgrade ablate to open it",
        database.path().string(), version, newest));
  }
  return version;
}

void Migrate(Database& database, std::span<const std::string_view> migrations) {
  const size_t version = SchemaVersion(database, migrations.size());
  if (version == migrations.size()) return;
  Database::Transaction transaction(database);
  for (const std::string_view migration : migrations.subspan(version)) {
    database.Execute(std::string(migration));
  }
  database.Execute(std::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, migrations.size()));
  transaction.Commit();
}

}  // namespace ablate::server
