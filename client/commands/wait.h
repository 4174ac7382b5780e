#pragma once

#include <functional>
#include <string>

#include "client/access/connection.h"

namespace ablate {

enum class WaitOutcome {
  kCompleted,  // Every run succeeded or diverged.
  kFailed,     // The sweep has ended with failed or cancelled runs, whose causes were printed.
  kStopped,    // `should_stop` returned true.
};

// Shows progress on standard error until the sweep ends, and reconnects for as long as it takes.
// `should_stop` is asked several times a second while the coordinator answers or refuses calls, and
// every ten seconds while it hangs. It may throw.
WaitOutcome WaitForSweep(Connection& connection, const std::string& sweep,
                         const std::function<bool()>& should_stop);

}  // namespace ablate
