#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/study/statistics/verdicts.h"

// How an arm's difference from its reference changes up a ladder.
namespace ablate {

enum class Trend { kUnresolved, kImproves, kWorsens };

std::string_view NameOf(Trend trend);

inline constexpr int kFewestRungs = 3;
// Rungs whose FLOPs are closer count as one, since a slope between them would be noise.
inline constexpr double kLeastRungRatio = 1.1;

// A grid point without the keys of the cell's rung.
std::string OffTheLadder(const std::string& grid, const CellLabels& cell);

struct Rung {
  size_t finding = 0;           // The index of the arm's.
  std::optional<double> flops;  // Of one run of its reference.
  std::optional<double> own_flops;
  std::optional<double> difference;  // On the seeds of the slope, once it has any.
  // The least with which the reference reaches the arm's mean at this rung, on straight lines
  // between its own means against log FLOPs. Empty unless two of its rungs bracket that mean.
  std::optional<double> matching_flops;
};

// One arm at one point of the grid's other axes.
struct Scaling {
  std::string point;        // A JSON object: the point that it is shown under, off the ladder.
  std::vector<Rung> rungs;  // By rising FLOPs, once those are known.
  int64_t seeds = 0;        // Those with a pair at every rung. All below rests on them alone.
  // Of their least-squares slopes: the change of the difference for ten times the FLOPs. Its
  // interval is a t interval for every metric.
  PairedTest test;
  std::optional<double> intercept;  // The mean line's difference at one FLOP.
  std::optional<double> p_adjusted;
  Trend trend = Trend::kUnresolved;
  Reason reason = Reason::kNone;  // Why it is unresolved.
};

// `flops` has those of one run for each finding. The trends are one family for Holm's adjustment.
// `looks` is null for a fixed number of seeds. With `by_evaluation`, cells that were measured in
// different ways are never one arm's rungs.
std::vector<Scaling> JudgeTrends(const std::vector<Finding>& findings,
                                 const std::vector<std::optional<double>>& flops,
                                 std::string_view metric, const Looks* looks = nullptr,
                                 bool by_evaluation = false);

}  // namespace ablate
