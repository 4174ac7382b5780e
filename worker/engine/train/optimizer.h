#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "ablate/run_spec.h"
#include "worker/engine/model/parameters.h"
#include "worker/engine/ops/kernels.h"

namespace ablate {

// A rule for changing parameters by their gradients. Each is one file, which also states its costs.
class Optimizer {
 public:
  struct Step {
    int64_t number;  // From 1.
    double lr;
    // What clipping divides the gradients by: a float32 scalar on the device.
    std::optional<Tensor> divisor;
  };

  virtual ~Optimizer() = default;

  // It may overwrite the gradients, and must not wait for the device.
  virtual void Update(const Step& step) = 0;

  // Views of all that it keeps from one step to the next, for checkpoints.
  virtual NamedTensors State() const = 0;
};

// For the parameters that it `takes`.
std::unique_ptr<Optimizer> MakeAdamW(Parameters& parameters, const Recipe& recipe,
                                     const std::function<bool(const Parameter&)>& takes);
// For the layers' matrices, with AdamW for the rest. `kernels` must outlive it.
std::unique_ptr<Optimizer> MakeMuon(Parameters& parameters, const Recipe& recipe,
                                    const Kernels& kernels);

// The one that the recipe names.
std::unique_ptr<Optimizer> MakeOptimizer(Parameters& parameters, const Recipe& recipe,
                                         const Kernels& kernels);

// Makes update number `step` with clipped gradients, and clears them. Returns their norm before
// clipping, on the device, without waiting for it.
Tensor ClipAndUpdate(Optimizer& optimizer, Parameters& parameters, const Recipe& recipe,
                     int64_t step);

}  // namespace ablate
