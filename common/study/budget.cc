#include "common/study/budget.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "ablate/costs.h"
#include "ablate/keys.h"
#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate {

int64_t ClosestFfn(ModelConfig model, int64_t parameters) {
  model.ffn = 0;
  const int64_t rest = CountParameters(model);
  model.ffn = 1;
  const int64_t each = CountParameters(model) - rest;
  return (2 * (parameters - rest) + each) / (2 * each);
}

int64_t FfnFor(ModelConfig model, int64_t parameters) {
  const int64_t ffn = ClosestFfn(model, parameters);
  if (SpecKey("model.ffn").range.Contains(ffn)) return ffn;
  model.ffn = 0;
  throw BadInput(std::format(
      "it has {} parameters outside its feed-forward parts, and no model.ffn brings that to the "
      "baseline's {}; change the sizes, or remove match",
      WithCommas(CountParameters(model)), WithCommas(parameters)));
}

int64_t StepsFor(double flops, const ModelConfig& model, int64_t batch, double python_flops,
                 const std::optional<Probe>& probe) {
  constexpr double kPastAnyLimit = 1e18;
  const RunSpec run{.model = model, .recipe = {.batch = batch}, .probe = probe};
  const double step = StepFlops(run, python_flops);
  return std::llround(std::min(flops / step, kPastAnyLimit));
}

}  // namespace ablate
