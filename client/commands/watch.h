#pragma once

#include <string>

#include "client/access/source.h"

namespace ablate {

struct WatchOptions {
  std::string sweep;  // Empty for all that are under way.
  Source source;
  bool once = false;
};

// Shows a view until the named sweep has ended or the user quits, and returns the exit code. After
// a signal has stopped it, that is 128 and the signal's number.
int WatchCommand(const WatchOptions& options);

}  // namespace ablate
