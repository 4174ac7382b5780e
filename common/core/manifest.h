#pragma once

#include "common/base/json.h"

namespace ablate {

// What the engine's source files say about themselves, so that planning needs no LibTorch. It has
// the descriptions of ablate/variants.h under "variant", and those of ablate/costs.h under "costs",
// each by its name.
const Json& EngineManifest();

}  // namespace ablate
