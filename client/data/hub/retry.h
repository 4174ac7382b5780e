#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace ablate::hub {

// A failure that may pass, such as a broken connection or a busy server.
class PassingError : public Error {
 public:
  explicit PassingError(const std::string& message,
                        std::optional<std::chrono::seconds> asked = std::nullopt)
      : Error(message), wait(asked) {}

  std::optional<std::chrono::seconds> wait;  // What the server asks for.
};

// The patience for one piece of work.
class Retries {
 public:
  Retries(int most, std::function<void(std::string_view)> note)
      : most_(most), note_(std::move(note)) {}

  // Calls `attempt` until it throws no PassingError, and waits twice as long after each that it
  // throws. Throws Error once there have been too many in a row.
  void Run(const std::function<void()>& attempt);

  // The work has come further than before, so earlier failures no longer count.
  void Advanced() { failures_ = 0; }

 private:
  int most_;
  std::function<void(std::string_view)> note_;
  int failures_ = 0;
};

}  // namespace ablate::hub
