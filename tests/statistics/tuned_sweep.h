#pragma once

#include <cmath>
#include <cstdint>
#include <format>
#include <functional>
#include <string>
#include <vector>

#include "tests/statistics/drawn_sweep.h"

namespace ablate {

inline constexpr uint64_t kFirstTrialSeed = 1'000'000;

// Rates from 1e-6 to 100 by tens, of which 1e-3, 1e-2 and 0.1 are listed.
inline Tuning TenfoldRates() {
  return TuningOf("train.lr", {1e-3, 1e-2, 1e-1}, false, [](double /*rate*/) { return true; });
}

// Every run that a plan lists for arms that are tuned on two seeds, each with its loss. That is a
// function of the arm, the rate's power of ten and the seed. Arm 0 is the baseline.
inline std::vector<RunResult> ListTunedRuns(
    size_t arms, uint64_t seeds, const std::function<double(size_t, int, uint64_t)>& loss) {
  static const Tuning tuning = TenfoldRates();
  std::vector<RunResult> runs;
  for (size_t arm = 0; arm < arms; ++arm) {
    for (const double rate : tuning.values) {
      CellLabels labels = LabelsOfCell(arm);
      labels.tuned = std::format(R"({{"train.lr":{}}})", rate);
      const auto add = [&](uint64_t seed) {
        const auto power = static_cast<int>(std::lround(std::log10(rate)));
        runs.push_back({labels, seed, "succeeded", loss(arm, power, seed)});
      };
      for (uint64_t seed = 0; seed < seeds; ++seed) add(seed);
      labels.stage = kTuneStage;
      add(kFirstTrialSeed);
      add(kFirstTrialSeed + 1);
    }
  }
  return runs;
}

}  // namespace ablate
