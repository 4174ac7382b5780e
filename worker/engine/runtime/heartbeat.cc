#include "worker/engine/runtime/heartbeat.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <string>

#include "ablate/events.h"
#include "common/base/threads.h"

namespace ablate {
namespace {

std::atomic<bool> has_worked = false;

void Beat(const std::stop_token& stop, int fd) {
  do {
    const char beat = has_worked.exchange(false) ? kWorking : kWaiting;
    if (write(fd, &beat, 1) < 0 && errno == EBADF) return;
  } while (Rest(std::chrono::seconds(1), stop));
}

}  // namespace

void NoteWork() { has_worked = true; }

std::jthread StartHeartbeat() {
  const char* fd = std::getenv(kHeartbeatVariable);
  return fd ? std::jthread(Beat, std::stoi(fd)) : std::jthread();
}

}  // namespace ablate
