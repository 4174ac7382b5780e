#pragma once

#include <optional>
#include <string>

#include "ablate/run_spec.h"
#include "client/sweep/cells.h"
#include "client/sweep/settings.h"
#include "client/sweep/sweep_file.h"

// `data: {probe: ...}`. Failures throw BadInput that starts with the place in the sweep file.
namespace ablate::sweep {

// Nothing for text. It refuses a probe that lacks a setting.
std::optional<Probe> ResolveProbe(const Settings& settings);

// Into the run's context and vocabulary, which a pretrained model may have given.
void RequireProbeFits(const Settings& settings, const RunSpec& spec);

void RequireSameProbeLength(const Draft& draft, const Draft& baseline);

// The name of the probe at every point of the grid; empty for text. It refuses a sweep with several
// kinds of data, and a probe beside tasks.
std::string ProbeOfSweep(const SweepFile& sweep);

}  // namespace ablate::sweep
