#pragma once

#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "common/study/procedures/procedure.h"

namespace ablate {

// Cell 0 is the baseline.
inline CellLabels LabelsOfCell(size_t cell) {
  return {.arm = cell == 0 ? std::string(kBaselineArm) : std::to_string(cell)};
}

// A sweep whose runs have these values of every metric. A run's id is its index.
struct Replayed {
  Replayed(const std::vector<RunResult>& measured, Design sweep_design)
      : design(std::move(sweep_design)) {
    std::vector<RunResult> runs = measured;
    Scores scores;
    for (size_t i = 0; i < runs.size(); ++i) {
      runs[i].id = std::to_string(i);
      if (runs[i].value) scores[runs[i].id] = {*runs[i].value, runs[i].state};
      runs[i].value.reset();
    }
    results = [scores = std::move(scores)](const std::string& /*metric*/) { return scores; };
    course = Replay(design, std::move(runs), results);
    wanted.resize(measured.size());
    for (const RunResult& run : course.runs) {
      if (!run.id.empty()) wanted[std::stoul(run.id)] = true;
    }
  }

  std::vector<Finding> Findings() const {
    const SeedRule rule = design.seed_rule.value_or(SeedRule());
    return Conclude(design, course, Measured(course.runs, results, rule.metric, design.against),
                    rule.metric, rule.margin, design.against);
  }

  Design design;
  Results results;
  Course course;
  std::vector<bool> wanted;
};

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
