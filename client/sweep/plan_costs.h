#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/sweep/estimate.h"
#include "client/sweep/plan.h"

// What a whole plan costs, and how fair it is.
namespace ablate::sweep {

struct RunCost : RunEstimate, RunFacts {
  bool has_memory = true;   // No Python variant states it.
  bool in_reserve = false;  // It starts only if a procedure asks for it.

  bool has_flops() const { return python_flops.has_value(); }
  bool has_cache() const { return python_cache_bytes.has_value(); }
  double whole_cache_bytes() const { return cache_bytes + python_cache_bytes.value_or(0); }
};

// For each of its runs.
std::vector<RunCost> CostsOf(const SweepPlan& plan);

struct TotalCost {
  int64_t runs = 0;
  double flops = 0;
  double model_bytes = 0;

  TotalCost& operator+=(const TotalCost& other);
  auto operator<=>(const TotalCost&) const = default;
};

// They are equal unless the sweep has a procedure.
struct CostRange {
  TotalCost least;
  TotalCost most;
};

CostRange CostRangeOf(const Submission& submission, const std::vector<RunCost>& costs);

// Which of the parameters, the tokens and the FLOPs the arms share with the first arm at their grid
// point, and how far they differ in the others. Empty if no arm has another beside it.
std::string DescribeWhatIsEqual(const Submission& submission, const std::vector<RunCost>& costs);

}  // namespace ablate::sweep
