#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/engine/check/probe.h"

// A mixer's own Step, held to its Forward.
namespace ablate {

// Whether it has one. Throws what that does.
bool HasOwnStep(MixerProbe& probe);

// The output for a probe's `input`: its first `prompt` positions in one step, then one at a time.
Tensor DecodedOutput(const MixerProbe& probe, const Tensor& input, int64_t prompt);

// Decodes `stepped` positions one at a time, and the end of a sequence of `longest`. Then decodes
// as tasks do, with several caches at once and with a cache's sequences in another order.
std::optional<std::string> FindWrongDecoding(MixerProbe& probe, int64_t stepped, int64_t longest);

}  // namespace ablate
