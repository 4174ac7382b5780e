#include "worker/engine/model/rotary.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/tensor.h>

#include "common/core/rotary_scaling.h"

namespace ablate {

RotaryTable MakeRotaryTable(const ModelConfig& model, int64_t length, at::Device device) {
  const auto options = at::device(device).dtype(at::kDouble);
  const int64_t head_dim = model.head_dim();
  Tensor rates = at::pow(model.rope_theta, at::arange(0, head_dim, 2, options) / -head_dim);
  const RotaryScaling scaling = RotaryScalingOf(model);
  if (!scaling.rates.empty()) rates *= at::tensor(scaling.rates, options);
  if (model.positions == "none") rates.zero_();
  const Tensor angles = at::arange(length, options).outer(rates);
  return {angles.cos().mul_(scaling.gain).to(at::kFloat),
          angles.sin().mul_(scaling.gain).to(at::kFloat)};
}

}  // namespace ablate
