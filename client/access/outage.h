#pragma once

#include <functional>

namespace ablate {

// For a command that keeps asking a coordinator, however long it is away. Tells the user once when
// it stops answering, and once when it is back.
class Outage {
 public:
  // Returns false if `calls` threw Unreachable. `expected`, if set, is then asked whether that is
  // no news to the user.
  bool Try(const std::function<void()>& calls, const std::function<bool()>& expected = {});

 private:
  bool announced_ = false;
};

}  // namespace ablate
