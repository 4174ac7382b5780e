#include "server/store/query.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <format>
#include <string>
#include <tuple>
#include <utility>

#include "common/base/error.h"
#include "server/store/folder.h"
#include "server/store/schema.h"
#include "server/store/sqlite.h"

namespace ablate::server {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kCheckInterval{20};
constexpr int kMaxValueBytes = 16 << 20;
// The time limit cannot stop SQLite within one row or function call, so these keep those small.
constexpr int kMaxColumns = 256;
constexpr int kMaxPatternBytes = 1000;
constexpr std::string_view kReadOnly = "a query can only read: use one SELECT statement";

bool HasCurrentSchema(Database& database) {
  const size_t newest = Migrations().size();
  const size_t version = SchemaVersion(database, newest);
  if (version > 0) return version == newest;
  throw BadInput(
      std::format("{}: it is empty; start `ablate server` or `ablate run` on this folder",
                  database.path().string()));
}

// If the folder has moved since a coordinator had it, hides the views behind temporary copies that
// see the new location.
void FollowMove(Database& database, const fs::path& dir) {
  if (database.Select("SELECT dir FROM _location").Only().Text(0) == dir.native()) return;
  const std::string script = database
                                 .Select(R"(
      SELECT 'CREATE TEMP VIEW _location AS SELECT ' || quote(?1) || ' AS dir;' ||
             group_concat('CREATE TEMP' || substr(sql, length('CREATE ')), ';')
      FROM sqlite_master WHERE type = 'view')",
                                         {dir.native()})
                                 .Only()
                                 .Text(0);
  database.Execute(script);
}

bool IsOneOf(const char* name, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names,
                             [&](const char* other) { return sqlite3_stricmp(name, other) == 0; });
}

int AllowOnlyReading(void* /*context*/, int action, const char* first, const char* second,
                     const char* /*database*/, const char* /*view*/) {
  bool allowed = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE;
  if (action == SQLITE_FUNCTION) {
    // The last two come with ICU, and a regular expression can run for ever within one call.
    allowed =
        !IsOneOf(second, {"load_extension", "fts3_tokenizer", "icu_load_collation", "regexp"});
  }
  if (action == SQLITE_PRAGMA) {
    allowed = IsOneOf(first, {"table_info", "table_xinfo", "table_list"}) ||
              (second == nullptr && IsOneOf(first, {"user_version"}));
  }
  return allowed ? SQLITE_OK : SQLITE_DENY;
}

// SQLite's own LIKE. A build with ICU has another in its place, which ignores the limit on patterns
// and takes exponential time on some.
void Like(sqlite3_context* context, int count, sqlite3_value** values) {
  std::array<const char*, 3> texts = {"", "", ""};  // The pattern, the text and the escape.
  for (int i = 0; i < count; ++i) {
    texts.at(i) = reinterpret_cast<const char*>(sqlite3_value_text(values[i]));
    if (texts.at(i) == nullptr) return;
  }
  const auto [pattern, text, escape] = texts;
  if (sqlite3_value_bytes(values[0]) > kMaxPatternBytes) {
    sqlite3_result_error(context, "the LIKE pattern is too long", -1);
  } else if (count == 3 && sqlite3_value_bytes(values[2]) != 1) {
    sqlite3_result_error(context, "ESCAPE takes one ASCII character", -1);
  } else {
    const int difference = sqlite3_strlike(pattern, text, static_cast<unsigned char>(*escape));
    sqlite3_result_int(context, difference == 0 ? 1 : 0);
  }
}

Value CellOf(sqlite3_stmt* statement, int column, const Database::Rows& row) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER:
      return row.Integer(column);
    case SQLITE_FLOAT:
      return row.Real(column);
    default:
      return row.Text(column);
  }
}

// A user's statement on a connection that can do nothing but read.
class GuardedQuery {
 public:
  GuardedQuery(Database& database, const QueryLimits& limits)
      : database_(database), limits_(limits), deadline_(Clock::now() + limits.time) {
    sqlite3* handle = database.handle();
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_limit(handle, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, kMaxValueBytes);
    sqlite3_limit(handle, SQLITE_LIMIT_COLUMN, kMaxColumns);
    sqlite3_limit(handle, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, kMaxPatternBytes);
    for (const int arguments : {2, 3}) {
      sqlite3_create_function(handle, "like", arguments, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                              nullptr, Like, nullptr, nullptr);
    }
    sqlite3_set_authorizer(handle, AllowOnlyReading, nullptr);
    sqlite3_progress_handler(handle, 100, MustStop, this);
  }
  GuardedQuery(const GuardedQuery&) = delete;
  GuardedQuery& operator=(const GuardedQuery&) = delete;
  ~GuardedQuery() { sqlite3_progress_handler(database_.handle(), 0, nullptr, nullptr); }

  Table Run(const std::string& sql, const std::vector<Value>& parameters) {
    if (sql.find('\0') != std::string::npos) throw BadInput("the query holds a NUL character");
    const char* rest = sql.c_str();
    const Statement statement = CompileNext(rest);
    if (!statement) throw BadInput("the query is empty; try SELECT * FROM runs");
    if (CompileNext(rest)) throw BadInput("the query has several statements; give one at a time");
    if (sqlite3_stmt_readonly(statement.get()) == 0) throw BadInput(std::string(kReadOnly));
    Bind(statement.get(), parameters);
    return ReadRows(statement.get());
  }

 private:
  static int MustStop(void* context) {
    auto& query = *static_cast<GuardedQuery*>(context);
    const Clock::time_point now = Clock::now();
    if (now < query.next_check_) return 0;
    query.next_check_ = now + kCheckInterval;
    return now > query.deadline_ || (query.limits_.abandoned && query.limits_.abandoned());
  }

  // Null if only comments and semicolons are left.
  Statement CompileNext(const char*& sql) const {
    sqlite3_stmt* statement = nullptr;
    while (statement == nullptr && *sql != '\0') {
      if (sqlite3_prepare_v2(database_.handle(), sql, -1, &statement, &sql) != SQLITE_OK) Fail();
    }
    return Statement(statement);
  }

  void Bind(sqlite3_stmt* statement, const std::vector<Value>& values) const {
    const int needed = sqlite3_bind_parameter_count(statement);
    if (needed != std::ssize(values)) {
      throw BadInput(std::format("the query has {} parameters, but {} values were given", needed,
                                 values.size()));
    }
    std::vector<Database::Parameter> parameters;
    parameters.reserve(values.size());
    for (const Value& value : values) {
      parameters.push_back(std::visit(
          []<typename Kind>(const Kind& kind) -> Database::Parameter {
            if constexpr (std::is_same_v<Kind, JsonText>) {
              return kind.text;
            } else {
              return kind;
            }
          },
          value));
    }
    database_.Bind(statement, parameters);
  }

  Table ReadRows(sqlite3_stmt* statement) const {
    Table table;
    const int columns = sqlite3_column_count(statement);
    for (int i = 0; i < columns; ++i) table.columns.emplace_back(sqlite3_column_name(statement, i));

    const Database::Rows cursor(database_, statement);
    size_t bytes = 0;
    for (int code = 0; (code = sqlite3_step(statement)) != SQLITE_DONE;) {
      if (code != SQLITE_ROW) Fail();
      if (std::ssize(table.rows) == limits_.rows) FailAsTooLarge(limits_.rows, "rows");
      std::vector<Value>& row = table.rows.emplace_back();
      row.reserve(columns);
      for (int i = 0; i < columns; ++i) {
        const auto* text =
            std::get_if<std::string>(&row.emplace_back(CellOf(statement, i, cursor)));
        bytes += sizeof(Value) + (text != nullptr ? text->size() : 0);
        if (std::cmp_greater(bytes, limits_.bytes)) FailAsTooLarge(limits_.bytes, "bytes");
      }
    }
    return table;
  }

  [[noreturn]] static void FailAsTooLarge(int64_t limit, std::string_view unit) {
    throw BadInput(
        std::format("the query returns more than {} {}; narrow it, or open results.db "
                    "with an SQLite client",
                    limit, unit));
  }

  [[noreturn]] void Fail() const {
    switch (sqlite3_errcode(database_.handle())) {
      case SQLITE_AUTH:
      case SQLITE_READONLY:
        throw BadInput(std::string(kReadOnly));
      case SQLITE_INTERRUPT:
        throw BadInput(
            std::format("the query took longer than {:g} s; narrow it, or open "
                        "results.db with an SQLite client",
                        std::chrono::duration<double>(limits_.time).count()));
      case SQLITE_ERROR:
      case SQLITE_TOOBIG:
      case SQLITE_MISMATCH:
        throw BadInput(std::format("the query failed: {}", sqlite3_errmsg(database_.handle())));
      default:
        database_.Fail();
    }
  }

  Database& database_;
  const QueryLimits& limits_;
  Clock::time_point deadline_;
  Clock::time_point next_check_;
};

}  // namespace

class FolderReader::MigratedCopy {
 public:
  MigratedCopy(const fs::path& file, const fs::path& dir)
      : original_(file, Database::Access::kRead),
        copied_at_(Now()),
        copy_(file, Database::Access::kRead) {
    copy_.SwitchToPrivateCopy();
    Migrate(copy_, Migrations());
    FollowMove(copy_, dir);
  }

  bool IsCurrent() { return Now() == copied_at_; }
  Database& database() { return copy_; }

 private:
  // SQLite sees no change to a file that it reads as it stands, so the file system is asked too.
  using Stamp = std::tuple<int64_t, fs::file_time_type, bool>;

  Stamp Now() {
    return {original_.Select("PRAGMA data_version").Only().Integer(0),
            fs::last_write_time(original_.path()), fs::exists(original_.path().string() + "-wal")};
  }

  Database original_;
  const Stamp copied_at_;
  Database copy_;
};

FolderReader::FolderReader(fs::path dir) : dir_(std::move(dir)) {}

FolderReader::~FolderReader() = default;

Table FolderReader::Query(std::string_view sql, const std::vector<Value>& parameters,
                          const QueryLimits& limits) {
  const fs::path file = dir_ / kDatabaseFile;
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored)) {
    throw BadInput(std::format(
        "{}: no such database; give the --dir of `ablate run` or `ablate server`", file.string()));
  }
  if (!copy_ || !copy_->IsCurrent()) {
    copy_.reset();
    Database database(file, Database::Access::kRead);
    if (HasCurrentSchema(database)) {
      FollowMove(database, fs::canonical(dir_));
      return GuardedQuery(database, limits).Run(std::string(sql), parameters);
    }
    copy_ = std::make_unique<MigratedCopy>(file, fs::canonical(dir_));
  }
  return GuardedQuery(copy_->database(), limits).Run(std::string(sql), parameters);
}

Table QueryDatabase(const fs::path& dir, std::string_view sql, const std::vector<Value>& parameters,
                    const QueryLimits& limits) {
  return FolderReader(dir).Query(sql, parameters, limits);
}

}  // namespace ablate::server
