#pragma once

#include <filesystem>

#include "ablate/run_spec.h"
#include "common/base/json.h"

// A model folder's config.json, in Hugging Face's terms.
namespace ablate {

// Beside config.json, it has a Python variant's source.
inline constexpr const char* kMixerFile = "mixer.py";
// The modules that it imports, if there are any: a JSON object of their texts by relative path.
inline constexpr const char* kMixerModulesFile = "mixer_modules.json";

// Of a run's model.
Json ConfigToJson(const ModelConfig& model);

// Throws BadInput for a damaged file, and by name for a feature that is not implemented. It
// reads a Python variant's files too, but does not run them.
ModelConfig ReadModelConfig(const std::filesystem::path& path);

}  // namespace ablate
