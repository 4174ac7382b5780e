#pragma once

#include <cstdint>
#include <string_view>

// When two arms count as equal in an amount, for plans and for tables alike. Steps and widths are
// whole numbers, so a budget can rarely be met exactly.
namespace ablate {

struct Surplus {
  double share = 0;      // By which one arm's amount is above the other's.
  bool matters = false;  // It is more than rounding.
};

Surplus TokenSurplus(int64_t own, int64_t other);

struct TrainingCost {
  double flops = 0;
  int64_t steps = 0;
};

Surplus FlopSurplus(TrainingCost own, TrainingCost other);

struct ModelSize {
  int64_t parameters = 0;
  int64_t hidden = 0;
  int64_t ffn = 0;
};

// `own_mixers` is as CellLabels::layer_mixers.
Surplus ParameterSurplus(ModelSize own, ModelSize other, std::string_view own_mixers);

}  // namespace ablate
