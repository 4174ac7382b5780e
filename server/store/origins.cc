#include "server/store/origins.h"

#include <cstdint>
#include <format>
#include <set>
#include <string_view>
#include <unordered_map>

#include "common/base/error.h"

namespace ablate::server {
namespace {

bool HasRule(Database& database, const std::string& sweep, const SeedRule& rule) {
  return database
      .Select(R"(
          SELECT 1 FROM _sweep
          WHERE name = ?1 AND min_seeds = ?2 AND max_seeds = ?3 AND margin = ?4 AND metric = ?5)",
              {sweep, rule.min, rule.max, rule.margin, rule.metric})
      .Next();
}

// Counts the runs that the sweep would lose, and those that a new rule might put in reserve.
int64_t CountDropped(Database& database, const std::string& sweep,
                     const std::vector<RunDefinition>& runs, const std::optional<SeedRule>& rule) {
  const bool new_rule = rule && !HasRule(database, sweep, *rule);
  std::set<int64_t> first_seeds;
  std::unordered_map<std::string_view, bool> is_sure_to_run;
  for (const RunDefinition& run : runs) {
    if (new_rule && std::ssize(first_seeds) < rule->min) first_seeds.insert(run.label.seed);
    is_sure_to_run[run.id] = !new_rule || first_seeds.contains(run.label.seed);
  }
  int64_t dropped = 0;
  auto row = database.Select(R"(
      SELECT run, 0 FROM _member WHERE sweep = ?1
      UNION ALL SELECT run, 1 FROM _candidate WHERE sweep = ?1 AND in_reserve)",
                             {sweep});
  while (row.Next()) {
    const std::string run = row.Text(0);
    const auto found = is_sure_to_run.find(run);
    if (found == is_sure_to_run.end() || (!found->second && row.Integer(1) == 0)) ++dropped;
  }
  return dropped;
}

void RefuseToDropOthersRuns(Database& database, const std::string& sweep, const Origin& origin,
                            const std::vector<RunDefinition>& runs,
                            const std::optional<SeedRule>& rule) {
  auto other = database.Select(
      "SELECT user, path FROM _origin WHERE sweep = ?1 AND (user != ?2 OR path != ?3) LIMIT 1",
      {sweep, origin.user, origin.path});
  if (!other.Next()) return;
  const int64_t dropped = CountDropped(database, sweep, runs, rule);
  if (dropped == 0) return;
  throw BadInput(std::format(
      "{} has submitted a sweep named {} from {}, and this one would drop {} of its runs; give "
      "this one another `name`, or pass --replace to take that one's place",
      other.Text(0), sweep, other.Text(1), dropped));
}

}  // namespace

void RecordOrigin(Database& database, const std::string& sweep, const Origin& origin,
                  const std::vector<RunDefinition>& runs, const std::optional<SeedRule>& rule) {
  if (origin.replaces) {
    database.Write("DELETE FROM _origin WHERE sweep = ?1", {sweep});
  } else {
    RefuseToDropOthersRuns(database, sweep, origin, runs, rule);
  }
  if (origin.user.empty()) return;
  database.Write("INSERT OR IGNORE INTO _origin VALUES (?1, ?2, ?3)",
                 {sweep, origin.user, origin.path});
}

}  // namespace ablate::server
