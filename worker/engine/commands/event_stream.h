#pragma once

#include <cstdio>
#include <memory>

#include "ablate/events.h"

namespace ablate {

// Takes standard output for the events alone. What Gloo and NCCL print there goes to the log.
class EventStream {
 public:
  EventStream();

  void Write(const Event& event);
  // Of the latest Progress.
  int64_t step() const { return step_; }

  // Gives standard output back, for the program that is about to take this one's place.
  void Release();

 private:
  struct Closer {
    void operator()(FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<FILE, Closer> file_;
  int64_t step_ = 0;
};

}  // namespace ablate
