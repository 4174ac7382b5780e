#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ablate/run_spec.h"

// What `match: parameters` and `train.flops` work out for each arm.
namespace ablate {

// What a run's sizes follow from, so that they can be worked out again for other layers. A number
// is 0 where nothing follows from it.
struct Budget {
  int64_t parameters = 0;  // Decides `ffn`.
  double flops = 0;        // Decides the steps, and with them these two unless the user names them:
  bool names_warmup = false;
  bool names_decay = false;
  double memory_bytes = 0;  // Decides the micro-batch.
  // Of a Python variant in each layer. Empty for a built-in one, or if they are not known.
  std::vector<int64_t> python_parameters;
  std::vector<double> python_flops;

  bool operator==(const Budget&) const = default;
};

// The `ffn` with which the model's count comes closest to `parameters`, whatever the key's range.
int64_t ClosestFfn(ModelConfig model, int64_t parameters);
// The same, but throws BadInput if it is outside that range.
int64_t FfnFor(ModelConfig model, int64_t parameters);

// The whole steps that come closest to `flops`, which may be none. Neither the device nor the
// micro-batch has a part in them. `python_flops` is as in ablate/costs.h.
int64_t StepsFor(double flops, const ModelConfig& model, int64_t batch, double python_flops,
                 const std::optional<Probe>& probe = {});

}  // namespace ablate
