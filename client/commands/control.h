#pragma once

#include <string>

#include "client/access/source.h"

namespace ablate {

enum class Control { kPause, kResume, kRetry, kCancel };

struct ControlOptions {
  Control control = Control::kPause;
  std::string target;  // A sweep, or else a run.
  Source source;
};

// Pauses, resumes, retries or cancels, and says what that changed. Changing nothing is no failure,
// so that a script may repeat the command.
void ControlCommand(const ControlOptions& options);

struct RemoveOptions {
  std::string sweep;
  Source source;
};

void RemoveCommand(const RemoveOptions& options);

}  // namespace ablate
