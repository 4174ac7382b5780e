#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/study/placed_run.h"

namespace ablate {

// A placement's gap is how far its loss is above the baseline's, in margins. Near the margin it is
// about `base` plus the weights of the layers that have the variant.
struct LayerWeights {
  std::vector<double> of_layer;
  double base = 0;

  // The layers by rising weight.
  std::vector<int> Order() const;
};

// A regression that gives the weights from a search's trials. It only suggests what to try next, so
// where layers do not add up it costs trials, but misleads no decision.
class WeightFit {
 public:
  // There must be a gap, and it may be infinite.
  explicit WeightFit(const std::map<LayerSet, double>& gaps);

  LayerWeights Likeliest() const;
  // Others that fit the trials, `spread` standard errors from those. The seed decides which.
  LayerWeights Draw(double spread, uint64_t seed) const;

 private:
  using Vector = std::vector<double>;

  void Improve(const std::map<LayerSet, double>& gaps);
  Vector SolveUpper(Vector right) const;

  Vector weights_;              // Of the layers, and then the base.
  std::vector<Vector> factor_;  // The lower Cholesky factor of their precision.
};

}  // namespace ablate
