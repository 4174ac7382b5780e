#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace ablate::server {

struct FinalizeStatement {
  void operator()(sqlite3_stmt* statement) const;
};
using Statement = std::unique_ptr<sqlite3_stmt, FinalizeStatement>;

// A connection to SQLite, for one thread at a time. A file that is no database throws BadInput,
// and any other failure Error; both name the path.
class Database {
 public:
  enum class Access { kRead, kWrite };
  using Parameter = std::variant<std::monostate, int64_t, double, std::string_view>;
  using Parameters = std::initializer_list<Parameter>;

  // The rows of one statement, which is released with this.
  class Rows {
   public:
    Rows(const Database& database, sqlite3_stmt* statement);
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    bool Next();
    // Goes to a row that has to exist.
    Rows& Only();

    int64_t Integer(int column) const;
    int Int(int column) const { return static_cast<int>(Integer(column)); }
    double Real(int column) const;  // NULL is NaN.
    std::string Text(int column) const;

   private:
    const Database& database_;
    sqlite3_stmt* statement_;
  };

  // Rolls back unless committed. kWrite takes the write lock at once, because a read that turns
  // into a write would not wait for it.
  class Transaction {
   public:
    explicit Transaction(Database& database, Access access = Access::kWrite);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void Commit();

   private:
    Database& database_;
  };

  // kWrite creates a missing file.
  Database(const std::filesystem::path& path, Access access);

  // Goes on with a writable copy, which SQLite keeps in a temporary file, and leaves the file
  // alone. No statement may have been left unfinished.
  void SwitchToPrivateCopy();

  // Any number of statements.
  void Execute(const std::string& script);
  // One statement, which is kept compiled. The parameters are ?1, ?2 and so on.
  Rows Select(std::string_view sql, Parameters parameters = {});
  void Write(std::string_view sql, Parameters parameters = {});

  // Since the connection was opened.
  int64_t RowsChanged() const;

  void Bind(sqlite3_stmt* statement, std::span<const Parameter> parameters) const;
  // Throws the connection's last error.
  [[noreturn]] void Fail() const;

  sqlite3* handle() const { return handle_.get(); }
  const std::filesystem::path& path() const { return path_; }

 private:
  struct Close {
    void operator()(sqlite3* handle) const;
  };

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, Close> handle_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace ablate::server
