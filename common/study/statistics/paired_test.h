#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/study/statistics/summary.h"

namespace ablate {

// What one seed gave. Both are finite.
struct Pair {
  double value = 0;
  double baseline = 0;
};

struct PairedTest {
  Summary difference;  // Of value - baseline.
  // Every pair has the same difference, up to rounding. A t test would be certain of it, though two
  // accuracies often tie by chance. So the p values are then those of the exact sign test.
  bool tied = false;
  bool by_sign_flips = false;           // Or else it is the t test.
  std::optional<double> p;              // Two-sided, against no difference. Needs two pairs.
  std::optional<double> p_equivalence;  // The larger of two one-sided tests. Needs a margin too.
};

// A `margin` of 0 is none. `exact` says that no seed can change the metric, so a tie is no chance.
PairedTest TestPairs(std::span<const Pair> pairs, double margin = 0, bool exact = false);

// Holm's step-down adjustment, in the order given.
std::vector<double> AdjustByHolm(std::span<const double> p_values);

inline constexpr int64_t kMaxSeedsNeeded = 1000;

// The fewest pairs, more than it has, with which the test would pass at `level` or its equivalence
// test at `equivalence_level` four times in five, if the observed difference and deviation were the
// true ones. Empty with fewer than two pairs, and beyond kMaxSeedsNeeded.
std::optional<int64_t> SeedsNeeded(const PairedTest& test, double level, double margin,
                                   double equivalence_level);

}  // namespace ablate
