#include "worker/engine/commands/event_stream.h"

#include <unistd.h>

#include "common/base/files.h"

namespace ablate {

EventStream::EventStream() : file_(fdopen(dup(STDOUT_FILENO), "w")) {
  if (!file_ || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    ThrowSystemError("write", "standard output");
}

void EventStream::Write(const Event& event) {
  if (const auto* progress = std::get_if<Progress>(&event)) step_ = progress->step;
  std::fputs((Serialize(event) + "\n").c_str(), file_.get());
  std::fflush(file_.get());
}

void EventStream::Release() {
  dup2(fileno(file_.get()), STDOUT_FILENO);
  file_.reset();
}

}  // namespace ablate
