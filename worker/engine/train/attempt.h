#pragma once

#include <functional>
#include <string>

#include "ablate/events.h"
#include "ablate/run_spec.h"
#include "worker/engine/distributed/group.h"
#include "worker/engine/gpu/shortcuts.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

struct AttemptHooks {
  std::function<void(const Event&)> report;
  std::function<bool()> stop_requested;
  const Shortcuts* shortcuts = nullptr;  // Without them, no pass is replayed.
  std::string fallback;                  // For Started.
};

Started StartedAt(int64_t step, const AttemptSpec& spec, const Kernels& kernels);

// One rank of one attempt: resumes from the run's folder, trains, saves, validates and writes the
// model. Rank 0 alone uses that folder and reports curves. The caller reports the result.
Finished RunAttempt(const AttemptSpec& spec, const Kernels& kernels, Group& group,
                    const AttemptHooks& hooks);

}  // namespace ablate
