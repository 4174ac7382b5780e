#pragma once

#include <format>
#include <string>
#include <string_view>

namespace ablate {

// Such as "1.5 GB".
std::string ReadableBytes(double amount);

// "train.batch=8 train.lr=0.001" for a grid point's JSON object; empty without a grid.
std::string GridLabel(std::string_view grid);

// Whether the sweep's file names it under `arms`.
bool IsNamedArm(std::string_view arm, std::string_view variant, std::string_view placement);

// A grid point and the value of the tuned key, as GridLabel has them. `tuned` may be empty.
std::string SettingsLabel(std::string_view grid, std::string_view tuned);

// Such as "mlp even train.lr=0.001 seed 2" or "nope seed 2", for any message that names a run.
std::string RunLabel(const auto& run) {
  std::string settings = GridLabel(run.grid());
  if constexpr (requires { run.tuned(); }) settings = SettingsLabel(run.grid(), run.tuned());
  const bool is_named = IsNamedArm(run.arm(), run.variant(), run.placement());
  return std::format("{} {}{}seed {}", is_named ? run.arm() : run.variant() + " " + run.placement(),
                     settings, settings.empty() ? "" : " ", run.seed());
}

// What follows "Run 3f9a" in a sentence, such as "has failed". The state of a dropped run is empty.
std::string StatePhrase(std::string_view state);

// A character for each layer of a JSON list of mixers. Several variants get a letter each.
std::string LayerMap(std::string_view layer_mixers);
// Such as "a is sliding_window, b is mine". Empty for a map without letters.
std::string LayerMapKey(std::string_view layer_mixers);
inline constexpr std::string_view kLayerMapLegend =
    "layers, first to last: S is standard attention, . is the variant";

}  // namespace ablate
