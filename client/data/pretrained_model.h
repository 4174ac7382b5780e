#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"
#include "common/base/digest/stamp.h"
#include "common/core/safetensors_layout.h"
#include "common/core/stored_weights.h"

namespace ablate {

// A model folder that runs start from. None of its code is ever run.
class PretrainedModel {
 public:
  // Reads only the headers of its weights. Throws BadInput for a folder that the engine would not
  // load, and so for one whose tensors are not those that its configuration describes.
  PretrainedModel(std::filesystem::path dir, const std::filesystem::path& cache_dir);

  const std::filesystem::path& dir() const { return dir_; }
  const ModelConfig& config() const { return config_; }
  bool has_tokenizer() const;
  // Those in the folder that decide the runs.
  std::vector<std::filesystem::path> files() const;

  // The file of common/core/initial_weights.h, as pieces that last for as long as this object.
  const SafetensorsLayout& layout() const { return layout_; }
  std::vector<std::string_view> Pieces() const;
  // The first call reads all the weights, unless the cache remembers the result.
  const std::string& digest() const;
  // For a program that needs that file on disk. Returns its path in the cache.
  std::filesystem::path WriteWeights(const std::filesystem::path& cache_dir) const;

  // Whether the folder's tokenizer gives the ids of this tokenizer.json. Throws BadInput.
  bool AgreesWith(const std::filesystem::path& tokenizer) const;

 private:
  std::filesystem::path dir_;
  ModelConfig config_;
  StoredWeights weights_;
  SafetensorsLayout layout_;
  SafetensorsHeader header_;
  Stamp stamp_;
  mutable std::string digest_;
};

}  // namespace ablate
