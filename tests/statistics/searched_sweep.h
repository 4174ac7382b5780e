#pragma once

#include <cstdint>
#include <format>
#include <string>
#include <vector>

#include "common/study/procedures/fewest_layers.h"
#include "common/study/procedures/procedure.h"

namespace ablate {

inline constexpr uint64_t kFirstSearchSeed = 2'000'000;

// Such as "S..S".
inline LayerSet LayersOf(const std::string& map) {
  LayerSet standard;
  for (const char layer : map) standard.push_back(layer == 'S');
  return standard;
}

inline std::string MapOf(const LayerSet& standard) {
  std::string map;
  for (const bool is_kept : standard) map += is_kept ? 'S' : '.';
  return map;
}

inline CellLabels LabelsOfPlacement(const std::string& placement, const std::string& map) {
  const bool is_baseline = placement == kBaselineArm;
  return WithStandardLayers({.variant = is_baseline ? "standard" : "mlp",
                             .placement = is_baseline ? "uniform" : placement,
                             .arm = is_baseline ? placement : "mlp/" + placement},
                            LayersOf(map));
}

// What a plan lists for a search for `mlp` within 0.1, beside the baseline and `mlp/even`. With
// `rates`, each of those is tuned on one seed. The runs have no ids.
struct SearchedSweep {
  SearchedSweep(size_t layers, uint64_t seeds, const std::vector<double>& rates = {}) {
    design.search = Search{.margin = 0.1};
    for (int i = 0; i < kSearchSeeds; ++i) design.search->seeds.push_back(kFirstSearchSeed + i);
    std::vector<std::string> values = {"{}"};
    if (!rates.empty()) {
      design.tuning = TuningOf("train.lr", rates, false, [](double /*rate*/) { return false; });
      values.clear();
      for (const double rate : rates) values.push_back(std::format(R"({{"train.lr":{}}})", rate));
    }
    std::string even(layers, '.');
    for (size_t layer = 1; layer < layers; layer += 2) even[layer] = 'S';
    for (CellLabels labels :
         {LabelsOfPlacement("baseline", std::string(layers, 'S')), LabelsOfPlacement("even", even),
          LabelsOfPlacement("search", std::string(layers, '.'))}) {
      for (const std::string& tuned : values) {
        labels.tuned = tuned;
        for (uint64_t seed = 0; seed < seeds; ++seed) Add(labels, kVerdictStage, seed);
        if (design.tuning) Add(labels, kTuneStage, 1'000'000);
        if (!IsSearched(labels)) continue;
        design.search->cells.push_back({labels});
        for (const uint64_t seed : design.search->seeds) Add(labels, kSearchStage, seed);
      }
    }
  }

  void Add(CellLabels labels, std::string_view stage, uint64_t seed) {
    labels.stage = stage;
    runs.push_back({labels, seed, "queued"});
  }

  Design design;
  std::vector<RunResult> runs;
};

}  // namespace ablate
