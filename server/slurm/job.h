#pragma once

#include <cstdint>
#include <string>

namespace ablate::slurm {

using JobId = uint32_t;

enum class JobPhase {
  kWaiting,  // Also while its nodes boot, and while it is suspended.
  kRunning,
  kEnding,  // Slurm has not yet said how, and may requeue it.
  kEnded,
};

// One of this coordinator's jobs, as Slurm lists it. It has a worker on each node.
struct Job {
  JobId id = 0;
  JobPhase phase = JobPhase::kWaiting;
  int nodes = 1;
  std::string state;      // Slurm's own word, such as TIMEOUT.
  std::string reason;     // Why it waits, in Slurm's words.
  bool outdated = false;  // It was submitted with other settings than today's.
};

// What came of asking for a job.
struct Submitted {
  enum class Kind {
    kAccepted,
    kRefused,
    kUnanswered,  // The job may exist all the same.
  };

  Kind kind = Kind::kAccepted;
  JobId id = 0;
  std::string message;  // Of a failure.
};

}  // namespace ablate::slurm
