#include "common/study/surplus.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

#include "ablate/mixers.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr double kNegligibleShare = 0.005;

double ShareOver(int64_t own, int64_t other) {
  return static_cast<double>(own) / static_cast<double>(other) - 1;
}

}  // namespace

Surplus TokenSurplus(int64_t own, int64_t other) {
  const double share = ShareOver(own, other);
  return {share, std::abs(share) > kNegligibleShare};
}

Surplus FlopSurplus(TrainingCost own, TrainingCost other) {
  // Runs that were fitted to one budget are each off by up to half of their own step.
  const double rounding = own.steps == other.steps ? 0
                                                   : 0.5 / static_cast<double>(own.steps) +
                                                         0.5 / static_cast<double>(other.steps);
  const double share = own.flops / other.flops - 1;
  return {share, std::abs(share) > std::max(kNegligibleShare, rounding)};
}

// A unit of a gated MLP's width is 3 * hidden parameters, and rounding is off by half a unit. The
// variant's layers have a width to round, and so have all where the model's own was changed.
Surplus ParameterSurplus(ModelSize own, ModelSize other, std::string_view own_mixers) {
  const auto rounded_layers =
      std::ranges::count_if(ParseJson(own_mixers, "a list of mixers"), [&](const Json& mixer) {
        return own.ffn != other.ffn || mixer.get_ref<const std::string&>() != kStandardVariant;
      });
  return {ShareOver(own.parameters, other.parameters),
          2 * std::abs(own.parameters - other.parameters) > 3 * own.hidden * rounded_layers};
}

}  // namespace ablate
