#include "server/coordinator/batcher.h"

#include <algorithm>
#include <utility>

#include "server/coordinator/errors.h"

namespace ablate::server {

Batcher::Batcher(Process process) : process_(std::move(process)), thread_([this] { Work(); }) {}

Batcher::~Batcher() { Close(); }

void Batcher::Post(Job job, Clock::duration patience) {
  job.posted_at = Clock::now();
  const Clock::time_point due = job.posted_at + patience;
  if (const MutexLock lock(mutex_); !closed_) {
    jobs_.push_back(std::move(job));
    if (due < due_) due_changed_.notify_one();
    due_ = std::min(due_, due);
    return;
  }
  job.settle(std::make_exception_ptr(ShuttingDown()));
}

void Batcher::Close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  due_changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Batcher::Work() {
  Clock::time_point wanted = Clock::now();
  for (bool last = false; !last;) {
    std::vector<Job> batch;
    {
      MutexLock lock(mutex_);
      due_ = std::min(due_, wanted);
      while (!closed_ && Clock::now() < due_) due_changed_.wait_for(lock, due_ - Clock::now());
      batch.swap(jobs_);
      due_ = Clock::time_point::max();
      last = closed_;
    }
    wanted = process_(batch);
  }
}

}  // namespace ablate::server
