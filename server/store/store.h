#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ablate/events.h"
#include "server/scheduler/messages.h"
#include "server/scheduler/model.h"
#include "server/store/checkpointer.h"
#include "server/store/definition.h"
#include "server/store/sqlite.h"

namespace ablate::server {

// What decides whether a run's files are still needed.
struct KnownRun {
  std::string id;
  std::string dataset;
  std::string initial_weights;  // Their digest, if it has any.
  bool has_result = false;
  std::string model;    // Its model's folder within its own; empty unless it has one.
  bool wanted = false;  // A sweep has it, even in reserve or cancelled.
  bool live = false;    // It has an attempt, whose ranks may be using its files.
};

// The digests that any sweep's latest definition names, or an attempt under way.
std::vector<std::string> NeededEvaluations(Database& database);
// That of the `runs` view, which for a failed run also quotes the log.
std::string MessageOf(Database& database, const std::string& run);
// The points of the run's last step.
Metrics LatestMetrics(Database& database, const std::string& run);

// The coordinator's side of DIR/results.db. Writes belong within a Database::Transaction, and are
// on disk once that is committed. Not thread-safe.
class Store {
 public:
  enum class Journal {
    kWriteAhead,  // Readers never hold up the writer, but all must share one host's memory.
    kRollback,    // For network file systems.
  };

  struct StoredSpec {
    std::string spec;
    std::string dataset;
  };

  // Creates or migrates the database. Throws BadInput, with the file untouched, if it is another
  // program's or a newer ablate's. `dir` is absolute.
  Store(const std::filesystem::path& dir, Journal journal);

  Database& database() { return database_; }

  // Also due after any rollback, before more effects are recorded.
  Snapshot Load();
  std::vector<KnownRun> ListRuns();
  StoredSpec SpecOf(const std::string& run);
  // The folder within the run's own; empty unless it has a model.
  std::string ModelOf(const std::string& run);

  void Record(const Effects& effects);

 private:
  void RecordRun(const Run& run);

  Database database_;
  std::optional<Checkpointer> checkpointer_;
  // Runs with an attempt, as last recorded. Most changes are to the step alone, and cost less.
  std::unordered_map<std::string, Run> running_;
};

}  // namespace ablate::server
