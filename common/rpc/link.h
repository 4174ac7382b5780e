#pragma once

#include <filesystem>
#include <utility>

#include "common/base/threads.h"
#include "common/rpc/channel.h"

namespace ablate {

// The coordinator that a connect file names, wherever it moves: after a use that has failed, the
// next one reads the file anew and opens another channel. Thread-safe.
class Link {
 public:
  // Throws as ReadConnectFile does. Makes no call and starts no thread.
  explicit Link(std::filesystem::path connect_file)
      : file_(std::move(connect_file)), route_{.info = ReadConnectFile(file_)} {}

  // Returns `action(const Route&)`, which is tried once.
  template <typename Action>
  auto Use(const Action& action) {
    const Route route = Current();
    try {
      return action(route);
    } catch (const Error&) {
      const MutexLock lock(mutex_);
      if (route_.channel == route.channel) route_.channel.reset();
      throw;
    }
  }

 private:
  Route Current() {
    const MutexLock lock(mutex_);
    if (route_.channel) return route_;
    // A coordinator on its way back may not have written the file yet, and a pipe is read once.
    std::error_code absent;
    if (std::filesystem::is_regular_file(file_, absent)) route_.info = ReadConnectFile(file_);
    route_.channel = OpenChannel(route_.info);
    return route_;
  }

  const std::filesystem::path file_;
  Mutex mutex_;
  Route route_ ABLATE_GUARDED_BY(mutex_);  // Without a channel while the file is to be read.
};

}  // namespace ablate
