#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ablate/run_spec.h"
#include "common/base/files.h"
#include "common/core/safetensors_layout.h"

namespace ablate {

inline constexpr const char* kWeightsFile = "model.safetensors";

inline constexpr const char* kEmbeddingTensor = "model.embed_tokens.weight";
inline constexpr const char* kHeadTensor = "lm_head.weight";
inline constexpr const char* kFixedEmbeddingsTensor = "model.fixed_embeddings";
inline constexpr const char* kFixedTokensTensor = "model.fixed_tokens";

// What the names of the tensors of a layer's mixer start with.
std::string MixerPrefix(int64_t layer);

// The tensors of a model folder, in one file or in the shards that an index lists.
class StoredWeights {
 public:
  // Unties the head in `config` if the folder has one of its own. Throws BadInput.
  StoredWeights(const std::filesystem::path& dir, ModelConfig& config);

  const std::string& origin() const { return origin_; }
  // Under the names that transformers gives them. They point into the files.
  const StoredTensors& tensors() const { return tensors_; }
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  int64_t bytes() const { return bytes_; }

 private:
  StoredTensors Open(const std::filesystem::path& path);
  void OpenShards(const std::filesystem::path& dir);
  void GiveUsualNames();
  void SettleTiedHead(ModelConfig& config);

  std::string origin_;
  std::vector<std::filesystem::path> paths_;
  std::vector<MappedFile> files_;
  StoredTensors tensors_;
  int64_t bytes_ = 0;
};

}  // namespace ablate
