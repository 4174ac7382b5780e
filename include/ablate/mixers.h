#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// Each layer of a model has a mixer: a variant, its options, and its code if it is a user's.
namespace ablate {

struct ModelConfig;

inline constexpr std::string_view kStandardVariant = "standard";
// Any variant from a user's Python file, whose name is no part of identity.
inline constexpr std::string_view kPythonVariant = "python";

struct PythonMixer {
  std::string source;      // The file's text. Empty for a built-in variant.
  int64_t parameters = 0;  // Of all its layers together, as `ablate check` counted them.
  // The text of what it imports from outside the installed packages, by relative path.
  std::map<std::string, std::string> modules;

  bool operator==(const PythonMixer&) const = default;
};

// One design of mixer, and the layers that have it.
struct MixerConfig {
  std::string variant;
  std::vector<int64_t> layers;  // From 0, rising.
  std::string options = "{}";   // A JSON object with sorted keys, and without declared defaults.
  PythonMixer python;

  bool operator==(const MixerConfig&) const = default;
};

// Gives the mixer to its layers, which must have no other but `standard`. Equal designs become one,
// so that the calls' order and grouping never show in a spec. Throws BadInput.
void PlaceMixer(ModelConfig& model, MixerConfig mixer);

MixerConfig MixerOf(const ModelConfig& model, int64_t layer);
// MixerOf(model, layer).options, without a copy.
std::string_view OptionsOfLayer(const ModelConfig& model, int64_t layer);
// Each design once, in the order of their first layers.
std::vector<MixerConfig> MixersOf(const ModelConfig& model);

}  // namespace ablate
