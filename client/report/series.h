#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "client/access/sweep_results.h"

// What runs measure along their steps and their layers, thinned and brought together over seeds.
namespace ablate {

// The seeds' mean and range at one step or layer.
struct BandPoint {
  double x = 0;
  double mean = 0;
  double low = 0;
  double high = 0;
};
using Band = std::vector<BandPoint>;

struct CellSeries {
  Band loss;                               // Of the seeds that have not diverged.
  std::map<uint64_t, Band> diverged_loss;  // Of each other one, for as long as it was finite.
  Band validation;                         // Of the seeds that have not diverged.
  std::map<std::string, Band> indicators;
};

// A curve has at most this many points, one for each stretch of steps: its mean training loss, or
// its last validation loss.
inline constexpr int64_t kCurvePoints = 150;

// Of `runs`, which are some of the sweep's.
std::map<CellLabels, CellSeries> ReadSeries(const SweepResults& results,
                                            std::span<const StoredRun> runs);

}  // namespace ablate
