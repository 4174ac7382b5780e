#pragma once

#include <optional>

#include "ablate/run_spec.h"
#include "client/sweep/settings.h"
#include "client/sweep/sweep_file.h"

// `data: {probe: ...}`. Failures throw BadInput that starts with the place in the sweep file.
namespace ablate::sweep {

// Nothing for text. It refuses a probe that lacks a setting, or that does not fit the context or
// the vocabulary.
std::optional<Probe> ResolveProbe(const Settings& settings);

// For a sweep on a probe: it has no text to score tasks on, and all its arms take the same test.
void RefuseBesideProbe(const SweepFile& sweep);

}  // namespace ablate::sweep
