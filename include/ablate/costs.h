#pragma once

#include <cstdint>

#include "ablate/run_spec.h"

// The arithmetic and the memory of training, from the manifest's formulas. The device "auto" counts
// as a CPU.
namespace ablate {

// Of the matrix products of the layers' forward pass over `sequences` of the full context.
double ForwardFlops(const ModelConfig& model, int64_t sequences);

// Of the matrix products that a step needs, forward and backward. What is computed twice to save
// memory counts once.
double StepFlops(const RunSpec& run, const Execution& execution);

struct MemoryEstimate {
  double activation_bytes = 0;  // What one micro-batch keeps for its backward pass.
  double optimizer_bytes = 0;   // Its state, which checkpoints hold too.
  double peak_bytes = 0;        // Of one rank, all included.
};

// The kernels, the head and the optimizer state their own bytes, in raw strings whose delimiter is
// `costs`. docs/engine.md has the variables of those formulas.
MemoryEstimate EstimateMemory(const RunSpec& run, const Execution& execution);

// Whether the estimate leaves room for its own error of a quarter.
bool FitsMemory(const RunSpec& run, const Execution& execution, double memory_bytes);

// The micro-batch for a run whose user names none: as MicroBatch describes if that fits, or else
// the one that splits a rank's share evenly into the fewest passes that do. 1 if nothing fits.
int64_t MicroBatchWithin(const RunSpec& run, const Execution& execution, double memory_bytes);

}  // namespace ablate
