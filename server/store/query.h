#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "common/base/table.h"

namespace ablate::server {

// A query that goes past one of these fails; it is never cut short silently.
struct QueryLimits {
  std::chrono::milliseconds time{20'000};
  int64_t rows = 1'000'000;
  int64_t bytes = int64_t{256} << 20;
  std::function<bool()> abandoned;  // If set, asked now and then whether to give up.
};

// Runs one statement on DIR/results.db, with or without a coordinator at work there. It cannot
// write, attach or load anything, and is limited in time and rows. Throws BadInput for bad SQL, a
// missing database or a newer schema.
//
// SQLite has no NaN, so the views `results` and `curves` show one as +infinity in `value` and as 1
// in `is_nan`. A diverged run thus has rows in `results`, with state 'diverged' and +infinity for
// each loss: it sorts last, and makes a plain AVG infinite. `value` is never NULL.
Table QueryDatabase(const std::filesystem::path& dir, std::string_view sql,
                    const std::vector<Value>& parameters = {}, const QueryLimits& limits = {});

// QueryDatabase for many statements. Only a coordinator migrates the file, so a database of an
// earlier schema is read through a migrated copy, which this keeps until the file changes.
// Not thread-safe.
class FolderReader {
 public:
  explicit FolderReader(std::filesystem::path dir);
  ~FolderReader();

  Table Query(std::string_view sql, const std::vector<Value>& parameters = {},
              const QueryLimits& limits = {});

 private:
  class MigratedCopy;

  const std::filesystem::path dir_;
  std::unique_ptr<MigratedCopy> copy_;
};

}  // namespace ablate::server
