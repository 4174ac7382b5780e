#include "server/store/checkpointer.h"

#include <sqlite3.h>

#include <chrono>

namespace ablate::server {
namespace {

// Before that, a checkpoint beside another connection's commit could corrupt the database.
static_assert(SQLITE_VERSION_NUMBER >= 3'051'003, "SQLite 3.51.3 or later is needed");

constexpr int kLongLogPages = 8'000;
// The second has only what was committed during the first.
constexpr int kPasses = 2;
constexpr std::chrono::milliseconds kPauseForReader{250};

// False if a reader still needs some of the old pages, or on a failure, which is harmless: what
// could not be copied stays in the log.
bool CopyLog(sqlite3* handle) {
  int pages = 0;
  int copied = 0;
  return sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_PASSIVE, &pages, &copied) ==
             SQLITE_OK &&
         copied == pages;
}

}  // namespace

Checkpointer::Checkpointer(Database& writer)
    : writer_(writer), own_(writer.path(), Database::Access::kWrite) {
  // A connection finds the log with its first read.
  own_.Execute("PRAGMA synchronous = EXTRA; PRAGMA user_version");
  sqlite3_wal_hook(writer_.handle(), AfterCommit, this);
  thread_ = std::jthread([this](const std::stop_token& stop) { Work(stop); });
}

Checkpointer::~Checkpointer() { sqlite3_wal_hook(writer_.handle(), nullptr, nullptr); }

int Checkpointer::AfterCommit(void* context, sqlite3* writer, const char* /*name*/, int pages) {
  auto& self = *static_cast<Checkpointer*>(context);
  const MutexLock lock(self.mutex_);
  if (self.turn_ == Turn::kWriter) {
    if (pages >= kLongLogPages) CopyLog(writer);
    self.turn_ = Turn::kNobody;
  } else if (self.turn_ == Turn::kNobody && pages >= kLongLogPages) {
    self.turn_ = Turn::kThread;
    self.changed_.notify_one();
  }
  return SQLITE_OK;
}

bool Checkpointer::AwaitTurn(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  return changed_.wait(lock, stop,
                       [&]() ABLATE_REQUIRES(mutex_) { return turn_ == Turn::kThread; });
}

void Checkpointer::Work(const std::stop_token& stop) {
  while (AwaitTurn(stop)) {
    int passes = 0;
    while (passes < kPasses && CopyLog(own_.handle())) ++passes;
    if (passes == kPasses) {
      const MutexLock lock(mutex_);
      turn_ = Turn::kWriter;
    } else if (!Rest(kPauseForReader, stop)) {
      return;
    }
  }
}

}  // namespace ablate::server
