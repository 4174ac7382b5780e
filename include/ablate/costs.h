#pragma once

#include <cstdint>
#include <optional>

#include "ablate/run_spec.h"

// The arithmetic and the memory of training, from the manifest's formulas. The device "auto" counts
// as a CPU.
namespace ablate {

// Of the matrix products of the layers' forward pass over `sequences` of the full context.
// `python_flops` are those of all the model's Python mixers for one sequence, as the engine's check
// counts them. Without it, standard attention's stand in.
double ForwardFlops(const ModelConfig& model, int64_t sequences,
                    std::optional<double> python_flops = {});

// Of the matrix products that a step needs, forward and backward. What is computed twice to save
// memory counts once.
double StepFlops(const RunSpec& run, const Execution& execution,
                 std::optional<double> python_flops = {});
// The same in one pass, which runs a fixed stream once. Budgets and comparisons go by this, since
// it depends on the run's identity alone.
double StepFlops(const RunSpec& run, double python_flops);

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
