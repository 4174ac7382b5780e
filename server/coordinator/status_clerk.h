#pragma once

#include <filesystem>
#include <functional>

#include "server/coordinator/batcher.h"
#include "server/coordinator/status.h"
#include "server/store/sqlite.h"

namespace ablate::server {

// Completes statuses from the database and has them sent, on a thread and a connection of its own,
// so that a long listing holds up no worker. What it adds may be a moment newer than the draft.
// Thread-safe.
class StatusClerk {
 public:
  // Called once, with a function that returns the status or throws.
  using Reply = std::function<void(const std::function<v1::GetStatusResponse()>& answer)>;

  // The database must exist.
  explicit StatusClerk(const std::filesystem::path& file);

  // Leaves out the runs that would not fit in one message, and those that their sweep has lost.
  void Complete(StatusDraft draft, Reply reply);
  // Returns when all has been answered. For one thread at a time.
  void Close() { batcher_.Close(); }

 private:
  v1::GetStatusResponse Completed(StatusDraft& draft);

  Database database_;
  Batcher batcher_;  // Last, so that its thread ends first.
};

}  // namespace ablate::server
