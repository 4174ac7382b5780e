#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

// Clang's thread-safety analysis, which `scripts/lint` runs, holds the code to these annotations.
#ifdef __clang__
#define ABLATE_LOCK_RULE(rule) __attribute__((rule))
#else
#define ABLATE_LOCK_RULE(rule)
#endif
#define ABLATE_GUARDED_BY(mutex) ABLATE_LOCK_RULE(guarded_by(mutex))
#define ABLATE_REQUIRES(mutex) ABLATE_LOCK_RULE(requires_capability(mutex))

namespace ablate {

// The standard library's, which the analysis does not know by themselves.
class ABLATE_LOCK_RULE(capability("mutex")) Mutex : public std::mutex {};

// For a whole scope: the analysis does not see `unlock`.
class ABLATE_LOCK_RULE(scoped_lockable) MutexLock : public std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) ABLATE_LOCK_RULE(acquire_capability(mutex))
      : unique_lock(mutex) {}
  ~MutexLock() ABLATE_LOCK_RULE(release_capability()) = default;
};

// Sleeps for that long, or returns false as soon as a stop is requested.
inline bool Rest(std::chrono::milliseconds time, const std::stop_token& stop) {
  Mutex mutex;
  MutexLock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace ablate
