#pragma once

#include <sqlite3.h>

#include <filesystem>
#include <format>
#include <string>

#include "ablate/run_spec.h"
#include "ablate/variants.h"
#include "ablate/version.h"
#include "common/base/error.h"
#include "server/store/folder.h"
#include "server/store/sqlite.h"
#include "tests/server/scheduler_support.h"

namespace ablate::server {

namespace fs = std::filesystem;

inline RunSpec SmallSpec(uint64_t seed, const std::string& dataset) {
  return {.model = {.hidden = 8,
                    .ffn = 16,
                    .heads = 2,
                    .kv_heads = 2,
                    .context = 4,
                    .vocabulary = 32,
                    .layer_mixers = {"standard", "standard"}},
          .recipe = {.steps = 300, .batch = 6},
          .seed = seed,
          .dataset = dataset,
          .variant_versions = {{"standard", VariantNamed("standard").version}},
          .numerics_version = kNumericsVersion};
}

// What a plain SQLite client prints for these statements, with ';' between rows.
inline std::string Sql(const fs::path& dir, const std::string& sql) {
  const Database database(dir / kDatabaseFile, Database::Access::kWrite);
  const auto append = [](void* context, int columns, char** values, char** /*names*/) {
    auto& text = *static_cast<std::string*>(context);
    if (!text.empty()) text += ';';
    for (int i = 0; i < columns; ++i) {
      text += std::format("{}{}", i == 0 ? "" : "|", values[i] == nullptr ? "NULL" : values[i]);
    }
    return 0;
  };
  std::string text;
  if (sqlite3_exec(database.handle(), sql.c_str(), append, &text, nullptr) != 0) database.Fail();
  return text;
}

// The message of the BadInput that `action` throws.
template <typename Action>
std::string RefusalOf(const Action& action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace ablate::server
