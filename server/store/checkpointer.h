#pragma once

#include <thread>

#include "common/base/threads.h"
#include "server/store/sqlite.h"

namespace ablate::server {

// Copies a write-ahead log into its database on a thread of its own. Left to SQLite, that is done
// within a commit, which then stalls for as long as it takes to copy all that a long reader has
// held back. The log starts over only if nothing was added since the last copy, so the writer is
// left the last few pages.
class Checkpointer {
 public:
  // `writer` is in WAL mode, and outlives this.
  explicit Checkpointer(Database& writer);
  Checkpointer(const Checkpointer&) = delete;
  Checkpointer& operator=(const Checkpointer&) = delete;
  ~Checkpointer();

 private:
  enum class Turn { kNobody, kThread, kWriter };

  static int AfterCommit(void* context, sqlite3* writer, const char* name, int pages);
  bool AwaitTurn(const std::stop_token& stop);
  void Work(const std::stop_token& stop);

  Database& writer_;
  Database own_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  Turn turn_ ABLATE_GUARDED_BY(mutex_) = Turn::kNobody;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace ablate::server
