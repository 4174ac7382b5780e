#pragma once

#include <cstdint>
#include <optional>

#include "ablate/run_spec.h"

// What `match: parameters` and `train.flops` work out for each arm.
namespace ablate::sweep {

// The `ffn` with which the model's count comes closest to `parameters`. Throws BadInput if that is
// outside the key's range.
int64_t FfnFor(ModelConfig model, int64_t parameters);

// The whole steps that come closest to `flops`, which may be none. Neither the device nor the
// micro-batch has a part in them. `python_flops` is as in ablate/costs.h.
int64_t StepsFor(double flops, const ModelConfig& model, int64_t batch, double python_flops,
                 const std::optional<Probe>& probe = {});

}  // namespace ablate::sweep
