#pragma once

#include "ablate/run_spec.h"
#include "client/sweep/notes.h"
#include "client/sweep/settings.h"

// From settings to the parts of a run: these functions supply the defaults, and throw BadInput for
// a key that is missing from `file` or for values that do not fit together.
namespace ablate::sweep {

// With standard layers only, and a vocabulary of one id until the data gives the real one.
ModelConfig ResolveModel(const Settings& given, const Location& file);

// A budget in FLOPs must have been turned into steps.
Recipe ResolveRecipe(Settings settings, const Location& file, int64_t context, Notes& notes);

int64_t BatchOf(const Settings& settings);

Execution ResolveExecution(const Settings& settings);

}  // namespace ablate::sweep
