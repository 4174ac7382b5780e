#pragma once

#include "common/study/submission.h"
#include "worker/agent/hardware.h"

namespace ablate {

// The worker that `ablate run` starts.
struct LocalWorker {
  int slots = 1;
  bool uses_gpus = false;
  int shared_gpus = 0;     // Their number, if it has more slots than that.
  bool lacks_gpu = false;  // The sweep would use one if there were any.
  bool runs_code = false;  // The sweep has a Python variant.
};

// Fits a worker to the sweep and this host; `slots` 0 leaves their number open. Throws BadInput if
// the sweep could never run here, or would take the CPU for want of a GPU that cannot be used.
LocalWorker FitLocalWorker(const Submission& submission, int slots);
// The same on the given hardware.
LocalWorker FitLocalWorker(const Submission& submission, int slots, const Hardware& hardware);

}  // namespace ablate
