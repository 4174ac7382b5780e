#include "client/share/bundle_results.h"

#include <cstdint>
#include <format>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "client/access/sweep_results.h"
#include "client/render/format.h"
#include "client/render/note.h"
#include "client/render/values.h"
#include "common/base/error.h"
#include "common/base/files.h"

namespace ablate {
namespace {

// So that a query stays within a reader's limits.
constexpr int64_t kRunsInPage = 2000;

std::string CsvOf(const Table& table) {
  std::ostringstream text;
  Print(table, Format::kCsv, text);
  return std::move(text).str();
}

void WriteRowsOfRuns(const Reader& read, const std::string& sweep, std::string_view select,
                     const std::filesystem::path& path) {
  const int64_t last =
      IntegerOf(read("SELECT max(position) FROM runs WHERE sweep = ?1", {sweep}).rows.at(0).at(0));
  const std::string sql = std::format(
      "{} WHERE sweep = ?1 AND position >= ?2 AND position < ?3 ORDER BY position", select);
  AtomicFile file(path);
  for (int64_t first = 0; first <= last; first += kRunsInPage) {
    const std::string page = CsvOf(read(sql, {sweep, first, first + kRunsInPage}));
    file.Append(std::string_view(page).substr(first == 0 ? 0 : page.find('\n') + 1));
  }
  file.Commit();
}

}  // namespace

Json VersionsOfRuns(const Reader& read, const std::string& sweep) {
  const Table table = read(R"(
      SELECT DISTINCT ablate_version, libtorch_version, kernels, device, device_model, packages
      FROM attempts WHERE kernels IS NOT NULL AND run IN (SELECT run FROM runs WHERE sweep = ?1))",
                           {sweep});
  Json versions = Json::array();
  for (const std::vector<Value>& row : table.rows) {
    Json& each = versions.emplace_back(Json::object());
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string& column = table.columns[i];
      const std::string text = TextOf(row[i]);
      if (!text.empty()) each[column] = column == "packages" ? ParseJson(text, column) : Json(text);
    }
  }
  return versions;
}

void WriteResultTables(const Reader& read, const std::string& sweep,
                       const std::filesystem::path& folder) {
  WriteRowsOfRuns(read, sweep,
                  "SELECT run, arm, grid, tuned, stage, seed, state, steps, parameters, device, "
                  "ranks, threads, micro_batch, dataset, layer_mixers FROM runs",
                  folder / "runs.csv");
  WriteRowsOfRuns(read, sweep,
                  "SELECT run, arm, grid, tuned, stage, seed, metric, value, is_nan FROM results",
                  folder / "metrics.csv");
  try {
    const SweepResults results(read, sweep);
    WriteFileAtomically(folder / "results.csv",
                        CsvOf(ListTable(results.Compare(results.ChooseMetric("")))));
  } catch (const BadInput& refusal) {
    Note(std::format("The bundle has no results.csv: {}.", refusal.what()));
  }
}

}  // namespace ablate
