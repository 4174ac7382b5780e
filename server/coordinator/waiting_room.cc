#include "server/coordinator/waiting_room.h"

namespace ablate::server {

void WaitingRoom::Add(const std::string& topic, Clock::time_point deadline, Waiter waiter) {
  // The deadline is also the waiter's key.
  while (by_deadline_.contains(deadline)) deadline += Clock::duration(1);
  by_deadline_[deadline] = by_topic_.emplace(std::pair(topic, deadline), std::move(waiter)).first;
}

void WaitingRoom::Wake(const std::string& topic) {
  auto waiter = by_topic_.lower_bound({topic, Clock::time_point::min()});
  while (waiter != by_topic_.end() && waiter->first.first == topic) waiter = Wake(waiter, nullptr);
}

Clock::time_point WaitingRoom::WakeOverdue(Clock::time_point now) {
  while (!by_deadline_.empty()) {
    const auto [deadline, waiter] = *by_deadline_.begin();
    if (deadline > now) return deadline;
    Wake(waiter, nullptr);
  }
  return Clock::time_point::max();
}

void WaitingRoom::FailAll(const std::exception_ptr& failure) {
  while (!by_topic_.empty()) Wake(by_topic_.begin(), failure);
}

WaitingRoom::ByTopic::iterator WaitingRoom::Wake(ByTopic::iterator waiter,
                                                 const std::exception_ptr& failure) {
  waiter->second(failure);
  by_deadline_.erase(waiter->first.second);
  return by_topic_.erase(waiter);
}

}  // namespace ablate::server
