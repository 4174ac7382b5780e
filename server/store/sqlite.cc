#include "server/store/sqlite.h"

#include <sqlite3.h>
#include <unistd.h>

#include <format>
#include <limits>
#include <system_error>
#include <utility>

#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;

// Longer than a query may take, since without a write-ahead log a reader holds up the writer.
constexpr int kBusyTimeoutMs = 25'000;

// To read a database in WAL mode, SQLite creates two files beside it. Where it cannot, and there is
// no log that a writer could be using, the file is read as it stands.
bool MustReadAsItStands(const fs::path& path) {
  if (access(path.parent_path().c_str(), W_OK) == 0) return false;
  constexpr size_t kModeOffset = 18;  // In the file's header: 1 for a rollback journal, 2 for WAL.
  const MappedFile file(path);
  return file.bytes().size() > kModeOffset && file.bytes()[kModeOffset] == 2 &&
         !fs::exists(path.string() + "-wal");
}

std::string UriOf(const fs::path& path, Database::Access access) {
  std::string uri = "file://";
  for (const char c : path.string()) {
    if (c == '%' || c == '?' || c == '#') {
      uri += std::format("%{:02X}", static_cast<int>(c));
    } else {
      uri += c;
    }
  }
  if (access == Database::Access::kWrite) return uri;
  return uri + (MustReadAsItStands(path) ? "?immutable=1" : "");
}

}  // namespace

void FinalizeStatement::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Database::Close::operator()(sqlite3* handle) const { sqlite3_close(handle); }

Database::Rows::Rows(const Database& database, sqlite3_stmt* statement)
    : database_(database), statement_(statement) {}

Database::Rows::~Rows() { sqlite3_reset(statement_); }

bool Database::Rows::Next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.Fail();
  return code == SQLITE_ROW;
}

Database::Rows& Database::Rows::Only() {
  if (Next()) return *this;
  throw Error(std::format("{}: a row is missing; was it edited by hand? ({})",
                          database_.path().string(), sqlite3_sql(statement_)));
}

int64_t Database::Rows::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Database::Rows::Real(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL
             ? std::numeric_limits<double>::quiet_NaN()
             : sqlite3_column_double(statement_, column);
}

std::string Database::Rows::Text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Transaction::Transaction(Database& database, Access access) : database_(database) {
  database_.Write(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
}

Database::Transaction::~Transaction() {
  // Some failures have rolled it back already.
  if (sqlite3_get_autocommit(database_.handle()) == 0) {
    sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void Database::Transaction::Commit() { database_.Write("COMMIT"); }

Database::Database(const fs::path& path, Access access) : path_(fs::absolute(path)) {
  const int mode =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(UriOf(path_, access).c_str(), &handle,
                                   mode | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (code != SQLITE_OK) Fail();
  sqlite3_busy_timeout(handle, kBusyTimeoutMs);
}

void Database::SwitchToPrivateCopy() {
  sqlite3* opened = nullptr;
  int code = sqlite3_open_v2("", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  std::unique_ptr<sqlite3, Close> copy(opened);
  if (code == SQLITE_OK) {
    sqlite3_backup* backup = sqlite3_backup_init(opened, "main", handle(), "main");
    code = backup == nullptr ? sqlite3_errcode(opened) : sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
  }
  if (code != SQLITE_DONE) {
    throw Error(
        std::format("{}: cannot make a temporary copy: {}", path_.string(), sqlite3_errstr(code)));
  }
  statements_.clear();
  handle_ = std::move(copy);
}

void Database::Execute(const std::string& script) {
  if (sqlite3_exec(handle(), script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) Fail();
}

Database::Rows Database::Select(std::string_view sql, Parameters parameters) {
  auto found = statements_.find(sql);
  if (found == statements_.end()) {
    const std::string text(sql);
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(handle(), text.c_str(), -1, &statement, nullptr) != SQLITE_OK) Fail();
    found = statements_.emplace(text, Statement(statement)).first;
  }
  Bind(found->second.get(), parameters);
  return {*this, found->second.get()};
}

void Database::Write(std::string_view sql, Parameters parameters) {
  Select(sql, parameters).Next();
}

int64_t Database::RowsChanged() const { return sqlite3_total_changes64(handle()); }

void Database::Bind(sqlite3_stmt* statement, std::span<const Parameter> parameters) const {
  int index = 0;
  for (const Parameter& parameter : parameters) {
    int code = sqlite3_bind_null(statement, ++index);
    if (const auto* integer = std::get_if<int64_t>(&parameter)) {
      code = sqlite3_bind_int64(statement, index, *integer);
    } else if (const auto* real = std::get_if<double>(&parameter)) {
      code = sqlite3_bind_double(statement, index, *real);
    } else if (const auto* text = std::get_if<std::string_view>(&parameter)) {
      // A null pointer would bind NULL.
      code = sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(), text->size(),
                                 SQLITE_TRANSIENT, SQLITE_UTF8);
    }
    if (code != SQLITE_OK) Fail();
  }
}

void Database::Fail() const {
  const std::string message = std::format("{}: {}", path_.string(), sqlite3_errmsg(handle()));
  switch (sqlite3_errcode(handle())) {
    case SQLITE_NOTADB:
      throw BadInput(message + "; move it away or use another folder");
    case SQLITE_CORRUPT:
      throw Error(message + "; restore it from a copy");
    case SQLITE_FULL:
      throw Error(message + "; free some space there");
    case SQLITE_BUSY:
      throw Error(message + "; end the transaction that another program has open on it");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      throw Error(std::format("{} ({})", message,
                              std::generic_category().message(sqlite3_system_errno(handle()))));
    default:
      throw Error(message);
  }
}

}  // namespace ablate::server
