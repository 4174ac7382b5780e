#pragma once

#include <memory>
#include <string_view>

#include "worker/engine/model/mixer.h"

namespace ablate {

// What tracebacks call the user's file.
inline constexpr std::string_view kPythonSourceName = "<mixer>";

// Runs `site.model.python.source`, and wraps the `Mixer` that it defines. Here and in the mixer's
// methods, an error in that code is BadInput with its traceback.
std::unique_ptr<Mixer> MakePythonMixer(const MixerSite& site);

}  // namespace ablate
