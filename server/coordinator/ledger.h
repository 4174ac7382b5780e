#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/coordinator/batcher.h"
#include "server/coordinator/status.h"
#include "server/scheduler/scheduler.h"
#include "server/store/folder.h"
#include "server/store/store.h"

namespace ablate::server {

// `network` names the network file system that `dir` is on, if any; it then logs a warning.
Store::Journal JournalFor(const std::filesystem::path& dir, std::string_view network);

// The scheduler, the store and the status board, kept in step. Changes gather in one transaction
// until Commit or RollBack, and nothing of them may be shown to anyone before. After any of these
// functions has thrown, RollBack is due. Not thread-safe.
class Ledger {
 public:
  // What a commit has made true.
  struct News {
    bool status_changed = false;  // In more than a step.
    std::set<std::string> reassigned_workers;
    std::vector<std::string> log;
  };

  // Hears of each effect at once, so before it is known whether that will be committed.
  using Observer = std::function<void(const Effect&)>;

  Ledger(const Folder& folder, SchedulerPolicy policy, Observer observer = {});

  const Scheduler& scheduler() { return memory().scheduler; }
  const StatusBoard& board() { return memory().board; }
  // Empty unless the last write has failed.
  const std::string& write_failure() const { return write_failure_; }
  // Between transactions.
  StatusDraft CollectStatus(const std::string& sweep, int max_runs);
  // For reading.
  Store& store() { return store_; }
  // For what is stored but is not the scheduler's.
  Database& Write();

  Effects Apply(const Input& input);
  SweepDefined Submit(const std::string& sweep, int priority,
                      const std::vector<RunDefinition>& runs, const Design& design,
                      const Origin& origin = {});
  // Rises with every change, so that a caller can tell whether it has made one.
  int64_t changes() { return inputs_ + store_.database().RowsChanged(); }

  // First adds the runs that procedures now want, so that no sweep is seen to have ended before
  // it has.
  News Commit();
  // Goes back to what is on disk. The status shows `cause` until something has been written again.
  News RollBack(const std::string& cause);

 private:
  struct Memory {
    Memory(const SchedulerPolicy& policy, Store& store, Time now);

    Scheduler scheduler;
    StatusBoard board;
  };

  Memory& memory();
  Time Now();
  void Advance(const std::string& sweep);
  void Note(const Effect& effect);
  News Conclude(const std::string& write_failure);

  const SchedulerPolicy policy_;
  const Observer observer_;
  Store store_;
  std::optional<Memory> memory_;  // Empty after a rollback, until it is next needed.
  std::optional<Database::Transaction> transaction_;
  int64_t rows_changed_before_ = 0;  // The transaction.
  int64_t inputs_ = 0;
  News news_;
  std::string write_failure_;
  Time now_{};
  Clock::time_point clock_read_at_ = Clock::now();
};

}  // namespace ablate::server
