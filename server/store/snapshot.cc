#include "server/store/snapshot.h"

#include <map>
#include <optional>
#include <sstream>
#include <unordered_map>

#include "common/base/json.h"
#include "server/store/cells.h"
#include "server/store/definition.h"

namespace ablate::server {
namespace {

std::optional<Outcome> OutcomeNamed(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(Outcome::kPeerLost); ++number) {
    if (OutcomeName(static_cast<Outcome>(number)) == name) return static_cast<Outcome>(number);
  }
  return std::nullopt;
}

// Of digests with commas between them.
Suite SuiteOf(const std::string& text) {
  std::vector<std::string> digests;
  std::istringstream stream(text);
  for (std::string digest; std::getline(stream, digest, ',');) digests.push_back(digest);
  return Suite(std::move(digests));
}

std::vector<Crash> CrashesFromText(const std::string& text) {
  std::vector<Crash> crashes;
  if (text.empty()) return crashes;
  for (const Json& crash : ParseJson(text, "a run's crashes")) {
    crashes.push_back({{crash.at(0), crash.at(1)}, crash.at(2), crash.at(3)});
  }
  return crashes;
}

std::map<std::string, Attempt> LoadOpenAttempts(Database& database) {
  std::map<std::string, Attempt> attempts;
  auto row = database.Select(R"(
      SELECT run, attempt, execution, rank, worker, incarnation, slot.value, r.outcome, stop,
             rendezvous_host, rendezvous_port,
             (SELECT group_concat(value) FROM json_each(evaluations)), shared_gpu
      FROM _attempt AS a JOIN _rank AS r USING (run, attempt), json_each(slots) AS slot
      WHERE a.outcome IS NULL ORDER BY run, rank, slot.key)");
  while (row.Next()) {
    Attempt& attempt = attempts[row.Text(0)];
    attempt.number = row.Int(1);
    attempt.execution = ParseExecution(row.Text(2));
    attempt.ranks.resize(row.Integer(3) + 1);
    attempt.ranks.back().worker = {.name = row.Text(4), .incarnation = row.Text(5)};
    attempt.ranks.back().slots.push_back(row.Int(6));
    attempt.ranks.back().outcome = OutcomeNamed(row.Text(7));
    attempt.stop = row.Integer(8) != 0;
    attempt.rendezvous_host = row.Text(9);
    attempt.rendezvous_port = row.Int(10);
    attempt.evaluations = SuiteOf(row.Text(11));
    attempt.shared_gpu = row.Integer(12) != 0;
  }
  return attempts;
}

std::vector<Run> LoadRuns(Database& database) {
  std::map<std::string, Attempt> attempts = LoadOpenAttempts(database);
  // Many runs share few executions, and parsing each would be most of a restart.
  std::unordered_map<std::string, Execution> executions;
  const auto parsed = [&](std::string text) -> const Execution& {
    const auto [found, is_new] = executions.try_emplace(std::move(text));
    if (is_new) found->second = ParseExecution(found->first);
    return found->second;
  };
  std::map<std::string, Suite> suites;
  const auto shared = [&](const std::string& text) {
    if (!suites.contains(text)) suites[text] = SuiteOf(text);
    return suites[text];
  };

  std::vector<Run> runs;
  runs.reserve(database.Select("SELECT count(*) FROM _run").Only().Integer(0));
  auto row = database.Select(R"(
      SELECT run, steps, asked, settled, state, attempts, crashes,
             CASE attempts WHEN 0 THEN step
                 ELSE ifnull((SELECT step FROM _cursor WHERE run = r.run AND rank = 0), step) END,
             saved_step, message, device_model, result_attempt,
             CASE WHEN result_attempt > 0
                 THEN (SELECT group_concat(evaluation) FROM _evaluated WHERE run = r.run) END,
             needs_code, crashed_on, needs_whole_gpu
      FROM _run AS r)");
  while (row.Next()) {
    runs.push_back({.id = row.Text(0),
                    .steps = row.Integer(1),
                    .asked = parsed(row.Text(2)),
                    .settled = parsed(row.Text(3)),
                    .state = StateNamed(row.Text(4)),
                    .attempts = row.Int(5),
                    .crashes = row.Int(6),
                    .step = row.Integer(7),
                    .saved_step = row.Integer(8),
                    .message = row.Text(9),
                    .device_model = row.Text(10),
                    .result_attempt = row.Int(11),
                    .evaluated = shared(row.Text(12)),
                    .needs_code = row.Integer(13) != 0,
                    .crashed_on = CrashesFromText(row.Text(14)),
                    .needs_whole_gpu = row.Integer(15) != 0});
    if (auto open = attempts.extract(runs.back().id)) runs.back().attempt = open.mapped();
  }
  return runs;
}

std::vector<Sweep> LoadSweeps(Database& database) {
  std::vector<Sweep> sweeps;
  auto row =
      database.Select("SELECT name, cancelled, priority, paused FROM _sweep ORDER BY submitted");
  while (row.Next()) {
    Sweep& sweep = sweeps.emplace_back(Sweep{.name = row.Text(0),
                                             .cancelled = row.Integer(1) != 0,
                                             .priority = row.Int(2),
                                             .paused = row.Integer(3) != 0});
    std::map<int64_t, Suite> suites;
    auto suite = database.Select(
        "SELECT suite, group_concat(evaluation) FROM _suite WHERE sweep = ?1 GROUP BY suite",
        {sweep.name});
    while (suite.Next()) suites[suite.Integer(0)] = SuiteOf(suite.Text(1));
    auto arm = database.Select("SELECT arm, cancelled, paused FROM _steered_arm WHERE sweep = ?1",
                               {sweep.name});
    while (arm.Next()) sweep.steered_arms[arm.Text(0)] = {arm.Integer(1) != 0, arm.Integer(2) != 0};
    Cells cells(database);
    auto member = database.Select(
        "SELECT run, suite, cell FROM _member WHERE sweep = ?1 ORDER BY position", {sweep.name});
    while (member.Next()) {
      sweep.runs.push_back(member.Text(0));
      sweep.suites.push_back(suites[member.Integer(1)]);
      sweep.arms.push_back(cells.Numbered(sweep.name, member.Integer(2)).arm);
    }
  }
  return sweeps;
}

}  // namespace

std::string CrashesToText(const std::vector<Crash>& crashes) {
  if (crashes.empty()) return "";
  Json list = Json::array();
  for (const auto& [site, counts, suspect] : crashes) {
    list.push_back(Json::array({site.worker, site.index, counts, suspect}));
  }
  return DumpJson(list);
}

Snapshot LoadSnapshot(Database& database) {
  Snapshot snapshot{.runs = LoadRuns(database), .sweeps = LoadSweeps(database)};
  auto row = database.Select("SELECT name FROM _worker WHERE drained");
  while (row.Next()) snapshot.drained.push_back(row.Text(0));
  return snapshot;
}

}  // namespace ablate::server
