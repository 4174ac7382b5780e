#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"
#include "common/core/safetensors_layout.h"

// The initial weights of a run with `init_from` are one safetensors file with a folder's tensors.
// It is the same however the folder splits or names them, and its digest is in the run's spec.
namespace ablate {

// What that file holds, for a folder of this configuration.
SafetensorsLayout InitialWeightsOf(const ModelConfig& folder, StoredTensors tensors);

// A tensor of a run's model.
struct TensorOutline {
  std::vector<int64_t> shape;
  bool is_real = true;
  bool is_buffer = false;  // Of a Python mixer.
};

using ModelOutline = std::map<std::string, TensorOutline>;

// One line of JSON. Parsing throws BadInput.
std::string Serialize(const ModelOutline& outline);
ModelOutline ParseModelOutline(std::string_view text);

// For each tensor of the model that starts from the file, its name there. All others start from the
// seed. Planning and training both go by this.
std::map<std::string, std::string> KeptTensors(const SafetensorsLayout& weights, const RunSpec& run,
                                               const ModelOutline& outline);

}  // namespace ablate
