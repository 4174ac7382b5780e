#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "common/base/threads.h"

namespace ablate::server {

using Clock = std::chrono::steady_clock;

// What the metrics tell apart.
enum class CallKind { kPoll, kReport, kStatus, kSubmit, kOther };

// A thread that takes jobs from all others and works through them in batches, in the order they
// came in. Thread-safe.
class Batcher {
 public:
  struct Job {
    // Runs within the batch's transaction. Empty for a job that only reads.
    std::function<void()> change;
    // Runs once the transaction is over, with what kept the change from being stored, if anything.
    std::function<void(const std::exception_ptr&)> settle;
    CallKind kind = CallKind::kOther;
    Clock::time_point posted_at;  // Set by Post.
  };

  // Settles every job, and returns when to call it again even if no job has come. Never throws.
  using Process = std::function<Clock::time_point(std::span<Job>)>;

  explicit Batcher(Process process);
  ~Batcher();

  // The job may wait up to `patience` for others to join its batch. After Close it is settled at
  // once, with ShuttingDown.
  void Post(Job job, Clock::duration patience = {});
  // Returns when the jobs that came before have been processed. For one thread at a time.
  void Close();

 private:
  void Work();

  Process process_;
  Mutex mutex_;
  std::condition_variable due_changed_;
  std::vector<Job> jobs_ ABLATE_GUARDED_BY(mutex_);
  Clock::time_point due_ ABLATE_GUARDED_BY(mutex_) = Clock::time_point::max();
  bool closed_ ABLATE_GUARDED_BY(mutex_) = false;
  std::thread thread_;  // Last, so that it starts when the rest is there.
};

}  // namespace ablate::server
