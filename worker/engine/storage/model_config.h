#pragma once

#include <filesystem>

#include "ablate/json.h"
#include "ablate/run_spec.h"

// A model folder's config.json, in Hugging Face's terms.
namespace ablate {

// Beside config.json, it has a Python variant's source.
inline constexpr const char* kMixerFile = "mixer.py";

// Of a run's model.
Json ConfigToJson(const ModelConfig& model);

// Throws BadInput for a damaged file, and by name for a feature that is not implemented. It
// reads kMixerFile too, but does not run it.
ModelConfig ReadModelConfig(const std::filesystem::path& path);

}  // namespace ablate
