#include "worker/agent/stop_signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/base/files.h"

namespace ablate {
namespace {

using Clock = std::chrono::steady_clock;

// Wrappers such as `timeout` send one Ctrl-C twice: to their child, and to its group.
constexpr std::chrono::milliseconds kEchoTime{50};

struct Arrival {
  int number;
  Clock::time_point time;
};

// Never closed: a handler on another thread may still be writing.
std::array<int, 2> arrivals = {-1, -1};

void NoteArrival(int number) {
  const int interrupted_errno = errno;
  const Arrival arrival{number, Clock::now()};
  [[maybe_unused]] const ssize_t written = write(arrivals[1], &arrival, sizeof arrival);
  errno = interrupted_errno;
}

int OpenArrivals() {
  if (arrivals[0] < 0 && pipe2(arrivals.data(), O_NONBLOCK | O_CLOEXEC) != 0) {
    ThrowSystemError("open", "a pipe");
  }
  return arrivals[0];
}

}  // namespace

StopSignals::StopSignals() : descriptor_(OpenArrivals()) {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGHUP, SIGCHLD, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;
    earlier_actions_[number] = action;
    action.sa_handler = number == SIGPIPE ? SIG_IGN : NoteArrival;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
    sigaddset(&handled, number);
  }
  pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
}

StopSignals::~StopSignals() {
  for (const auto& [number, action] : earlier_actions_) sigaction(number, &action, nullptr);
  Check();  // Leaves nothing for the next one to find.
}

StopRequest StopSignals::Check() {
  Arrival arrival{};
  while (read(descriptor_, &arrival, sizeof arrival) > 0) {
    if (arrival.number == SIGCHLD) continue;
    if (request_ == StopRequest::kNone) {
      request_ = StopRequest::kOrderly;
      first_signal_ = arrival.number;
      first_time_ = arrival.time;
    } else if (arrival.number == SIGINT && arrival.time - first_time_ > kEchoTime) {
      request_ = StopRequest::kImmediate;
    }
  }
  return request_;
}

}  // namespace ablate
