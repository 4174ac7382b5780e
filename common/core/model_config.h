#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ablate/run_spec.h"
#include "common/base/json.h"

// A model folder's config.json, in Hugging Face's terms.
namespace ablate {

inline constexpr const char* kConfigFile = "config.json";

// The texts of its Python mixers and of their modules, by their files' names beside config.json.
std::map<std::string, std::string> CodeFilesOf(const ModelConfig& model);

// Of a run's model.
Json ConfigToJson(const ModelConfig& model);

// Throws BadInput for a damaged file, and by name for a feature that is not implemented. It
// reads a Python variant's files too, but does not run them.
ModelConfig ReadModelConfig(const std::filesystem::path& dir);

}  // namespace ablate
