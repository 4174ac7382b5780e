#pragma once

#include <sys/eventfd.h>

#include <chrono>
#include <future>
#include <stop_token>
#include <thread>
#include <utility>

#include "common/base/files.h"

namespace ablate {

// Runs one blocking call at a time on a thread of its own, for a loop that waits in poll(2). The
// destructor cancels the call and waits for it.
template <typename Result>
class BackgroundCall {
 public:
  // Runs `call(stop_token)`, and then writes to the eventfd `wake`.
  template <typename Call>
  void Start(Call call, const Descriptor& wake) {
    std::packaged_task<Result(std::stop_token)> task(std::move(call));
    result_ = task.get_future();
    thread_ = std::jthread([task = std::move(task), &wake](std::stop_token stop) mutable {
      task(std::move(stop));
      eventfd_write(wake.get(), 1);
    });
  }

  // Nothing was started, or its result has been taken.
  bool idle() const { return !result_.valid(); }
  bool ready() const {
    return !idle() && result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  // Returns what the call returned, or throws what it threw.
  Result Take() { return result_.get(); }

  // Cancels the call and discards its result.
  void Abandon() {
    thread_ = {};
    result_ = {};
  }

 private:
  std::future<Result> result_;
  std::jthread thread_;
};

}  // namespace ablate
