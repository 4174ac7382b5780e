#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/study/placed_run.h"

// The arithmetic of a placement search, which knows nothing of runs. docs/search.md describes it.
namespace ablate {

inline constexpr int kTrialsForEachLayer = 3;
inline constexpr int kSearchSeeds = 6;

struct PlacementTrial {
  LayerSet standard;
  int seed = 0;  // Below kSearchSeeds.

  auto operator<=>(const PlacementTrial&) const = default;
};

// Takes a round of trials, which may run side by side. Returns their losses, of which less is
// better and infinity is a diverged run's, or nothing while any is missing.
using TryPlacements =
    std::function<std::optional<std::vector<double>>(const std::vector<PlacementTrial>&)>;

struct FewestLayers {
  LayerSet standard;
  // For each layer: by how much the loss rose when that layer alone got the variant, in the
  // smallest placement within the margin that was tried both ways. Nothing where only diverged runs
  // tell.
  std::vector<std::optional<double>> contributions;
};

// Seeks the fewest standard layers with which the loss is at most `margin` above that with all of
// them. It asks for no trial twice, and for kTrialsForEachLayer times `layers` at most. The same
// losses give the same rounds. Returns nothing as soon as `try_round` does.
std::optional<FewestLayers> FindFewestLayers(int layers, double margin,
                                             const TryPlacements& try_round);

}  // namespace ablate
