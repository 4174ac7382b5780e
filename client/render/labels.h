#pragma once

#include <format>
#include <string>
#include <string_view>

namespace ablate {

// Such as "1.5 GB".
std::string ReadableBytes(double amount);

// "train.batch=8 train.lr=0.001" for a grid point's JSON object; empty without a grid.
std::string GridLabel(std::string_view grid);

// Such as "mlp even train.lr=0.001 seed 2", for any message that names a run.
std::string RunLabel(const auto& run) {
  const std::string grid = GridLabel(run.grid());
  return std::format("{} {} {}{}seed {}", run.variant(), run.placement(), grid,
                     grid.empty() ? "" : " ", run.seed());
}

// What follows "Run 3f9a" in a sentence, such as "has failed". The state of a dropped run is empty.
std::string StatePhrase(std::string_view state);

// A character for each layer of a JSON list of mixers.
std::string LayerMap(std::string_view layer_mixers);
inline constexpr std::string_view kLayerMapLegend =
    "layers, first to last: S is standard attention, . is the variant";

}  // namespace ablate
