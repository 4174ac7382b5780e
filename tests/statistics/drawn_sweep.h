#pragma once

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "common/study/statistics/adaptive_seeds.h"

namespace ablate {

// Cell 0 is the baseline.
inline CellLabels LabelsOfCell(size_t cell) {
  return {.variant = cell == 0 ? "standard" : "mlp", .placement = std::to_string(cell)};
}

// The losses of a baseline and of cells with these true differences from it, seed by seed. A seed
// moves all of its runs together, and a pair's difference has the standard deviation `noise`.
inline std::vector<RunResult> DrawSweep(const std::vector<double>& differences, double noise,
                                        int seeds, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::vector<RunResult> runs;
  runs.reserve(seeds * (differences.size() + 1));
  for (int seed = 0; seed < seeds; ++seed) {
    const double shared = 4 + 0.05 * normal(random);
    for (size_t cell = 0; cell <= differences.size(); ++cell) {
      const double mean = shared + (cell == 0 ? 0 : differences[cell - 1]);
      runs.push_back({LabelsOfCell(cell), static_cast<uint64_t>(seed), "succeeded",
                      mean + noise / std::sqrt(2) * normal(random)});
    }
  }
  return runs;
}

}  // namespace ablate
