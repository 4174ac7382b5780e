#pragma once

#include <cstdint>
#include <optional>

#include "ablate/run_spec.h"
#include "client/sweep/notes.h"

namespace ablate::sweep {

// What a run costs, from the manifest's formulas. The counts are exact; the rest are estimates.
struct RunEstimate {
  int64_t parameters = 0;
  int64_t tokens = 0;
  double flops = 0;          // Of the matrix products of all training steps.
  double prefill_flops = 0;  // Of the layers' forward pass over one sequence of the full context.
  double activation_bytes = 0;  // What one micro-batch keeps for its backward pass.
  double memory_bytes = 0;      // At the peak of training. The device "auto" counts as a CPU.
  // To decode one sequence of the full context in half precision, without the Python layers.
  double cache_bytes = 0;
  double disk_bytes = 0;   // At the peak: two checkpoints and the model.
  double model_bytes = 0;  // What stays on disk.
};

// `python_flops` is as in ablate/costs.h.
RunEstimate Estimate(const RunSpec& run, const Execution& execution,
                     std::optional<double> python_flops = {});

// Picks the micro-batch for `memory_bytes` a rank, unless the user has named one. Adds a note if
// the run may not fit.
void FitToMemory(const RunSpec& run, Execution& execution, double memory_bytes, Notes& notes);

}  // namespace ablate::sweep
