#include "server/store/origins.h"

#include <cstdint>
#include <format>
#include <unordered_map>
#include <utility>

#include "common/base/error.h"
#include "common/study/procedures/procedure.h"
#include "server/store/cells.h"

namespace ablate::server {
namespace {

// Counts the runs that the sweep would lose, and those that a new design might put in reserve.
int64_t CountDropped(Database& database, const std::string& sweep,
                     const std::vector<RunDefinition>& runs, const Design& design) {
  std::unordered_map<std::string, bool> is_sure_to_run;
  std::vector<RunResult> queued;
  for (const RunDefinition& run : runs) {
    is_sure_to_run[run.id] = false;
    queued.push_back({*run.labels, static_cast<uint64_t>(run.seed), "queued", {}, "", run.id});
  }
  const bool is_same_design = design == DesignOf(database, sweep);
  const Design change = is_same_design ? Design() : design;
  for (const RunResult& run : Replay(change, std::move(queued)).runs) is_sure_to_run[run.id] = true;
  int64_t dropped = 0;
  auto row = database.Select(R"(
      SELECT run, 0, cell FROM _member WHERE sweep = ?1
      UNION ALL SELECT run, 1, cell FROM _candidate WHERE sweep = ?1 AND in_reserve)",
                             {sweep});
  Cells cells(database);
  while (row.Next()) {
    // The same search makes the same runs again if its patterns stay, and those are counted.
    if (is_same_design && design.search) {
      const CellLabels& labels = cells.Numbered(sweep, row.Integer(2));
      if (IsSearched(labels) && labels != PatternOf(labels)) continue;
    }
    const std::string run = row.Text(0);
    const auto found = is_sure_to_run.find(run);
    if (found == is_sure_to_run.end() || (!found->second && row.Integer(1) == 0)) ++dropped;
  }
  return dropped;
}

void RefuseToDropOthersRuns(Database& database, const std::string& sweep, const Origin& origin,
                            const std::vector<RunDefinition>& runs, const Design& design) {
  auto other = database.Select(
      "SELECT user, path FROM _origin WHERE sweep = ?1 AND (user != ?2 OR path != ?3) LIMIT 1",
      {sweep, origin.user, origin.path});
  if (!other.Next()) return;
  const int64_t dropped = CountDropped(database, sweep, runs, design);
  if (dropped == 0) return;
  throw BadInput(std::format(
      "{} has submitted a sweep named {} from {}, and this one would drop {} of its runs; give "
      "this one another `name`, or pass --replace to take that one's place",
      other.Text(0), sweep, other.Text(1), dropped));
}

}  // namespace

void RecordOrigin(Database& database, const std::string& sweep, const Origin& origin,
                  const std::vector<RunDefinition>& runs, const Design& design) {
  if (origin.replaces) {
    database.Write("DELETE FROM _origin WHERE sweep = ?1", {sweep});
  } else {
    RefuseToDropOthersRuns(database, sweep, origin, runs, design);
  }
  database.Write("DELETE FROM _sweep_file WHERE sweep = ?1", {sweep});
  for (const auto& [path, text] : origin.files) {
    database.Write("INSERT INTO _sweep_file VALUES (?1, ?2, ?3)", {sweep, path, text});
  }
  if (origin.user.empty()) return;
  database.Write("INSERT OR IGNORE INTO _origin VALUES (?1, ?2, ?3)",
                 {sweep, origin.user, origin.path});
}

}  // namespace ablate::server
