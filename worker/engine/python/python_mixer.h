#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "ablate/json.h"
#include "worker/engine/model/mixer.h"

namespace ablate {

// What tracebacks call the user's file.
inline constexpr std::string_view kPythonSourceName = "<mixer>";

// Runs `site.model.python.source`, and wraps the `Mixer` that it defines. Here and in the mixer's
// methods, an error in that code is BadInput with its traceback.
std::unique_ptr<Mixer> MakePythonMixer(const MixerSite& site);

// Offers Python the engine's operators, and returns the `site` of a request about this model.
Json PreparePythonSite(const ModelConfig& model, const Kernels& kernels);

// The versions of Python and of the installed packages that it has imported so far, by the names
// that import them. Empty, without loading Python, where no variant has needed it.
std::map<std::string, std::string> ImportedPackages();

}  // namespace ablate
