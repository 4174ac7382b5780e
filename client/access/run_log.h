#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/access/source.h"

// Reads a run's attempts, and what their ranks have printed, from the views.
namespace ablate {

struct AttemptRecord {
  int64_t number = 0;
  int64_t ranks = 1;
  std::string worker;   // Of rank 0.
  std::string outcome;  // Empty while it runs. Once it is set, the attempt's log is complete.
  std::string message;
};

// Those from number `first` on, oldest first.
std::vector<AttemptRecord> ReadAttempts(const Reader& read, const std::string& run,
                                        int64_t first = 0);

// A place in the logs of one attempt's ranks.
class LogCursor {
 public:
  // Reads all ranks, or one.
  LogCursor(std::string run, int64_t attempt, std::optional<int64_t> rank)
      : run_(std::move(run)), attempt_(attempt), rank_(rank) {}

  // By rank, the text that has come since the last call, with a line in place of what the
  // coordinator did not keep. A call that throws does not move the cursor.
  std::map<int64_t, std::string> ReadNew(const Reader& read);

 private:
  std::string run_;
  int64_t attempt_;
  std::optional<int64_t> rank_;
  std::map<int64_t, int64_t> ends_;  // By rank, in bytes.
};

}  // namespace ablate
