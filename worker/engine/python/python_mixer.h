#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "worker/engine/model/mixer.h"

namespace ablate {

// What tracebacks call the user's file.
inline constexpr std::string_view kPythonSourceName = "<mixer>";

// Offers Python the engine's operators, and returns the `site` of a request about a layer's mixer.
Json PreparePythonSite(const ModelConfig& model, int64_t layer, const Kernels& kernels);

// The versions of Python and of the installed packages that it has imported so far, by the names
// that import them. Empty, without loading Python, where no variant has needed it.
std::map<std::string, std::string> ImportedPackages();

}  // namespace ablate
