#pragma once

#include <exception>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "server/coordinator/batcher.h"

namespace ablate::server {

// Calls that wait for news on a topic, without a thread. Each is woken once and then forgotten. Not
// thread-safe.
class WaitingRoom {
 public:
  // Gets the failure that ended the wait, if one did. Neither throws nor uses the room.
  using Waiter = std::function<void(const std::exception_ptr&)>;

  void Add(const std::string& topic, Clock::time_point deadline, Waiter waiter);
  void Wake(const std::string& topic);
  // Returns the first deadline that is left.
  Clock::time_point WakeOverdue(Clock::time_point now);
  void FailAll(const std::exception_ptr& failure);

 private:
  using ByTopic = std::map<std::pair<std::string, Clock::time_point>, Waiter>;

  ByTopic::iterator Wake(ByTopic::iterator waiter, const std::exception_ptr& failure);

  ByTopic by_topic_;
  std::map<Clock::time_point, ByTopic::iterator> by_deadline_;
};

}  // namespace ablate::server
