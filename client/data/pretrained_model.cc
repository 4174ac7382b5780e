#include "client/data/pretrained_model.h"

#include <algorithm>
#include <cstdint>
#include <format>
#include <map>
#include <optional>
#include <utility>

#include "ablate/token_shard.h"
#include "client/data/tokenizer/tokenizer_file.h"
#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"
#include "common/core/initial_weights.h"
#include "common/core/model_config.h"
#include "common/core/stored_model.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Rename this with any change to the file of initial weights.
constexpr const char* kWeightsStamps = "stamps/weights-1";

// Of a model's tensors, all that no variant decides.
std::map<std::string, std::vector<int64_t>> UsualShapes(const ModelConfig& model) {
  const int64_t width = model.hidden;
  const int64_t queries = model.heads * model.head_dim();
  const int64_t keys = model.kv_heads * model.head_dim();
  std::map<std::string, std::vector<int64_t>> shapes;
  shapes[kEmbeddingTensor] = {model.vocabulary, width};
  if (!model.tie_embeddings) shapes[kHeadTensor] = {model.vocabulary, width};
  shapes["model.norm.weight"] = {width};
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    const std::string prefix = std::format("model.layers.{}.", layer);
    shapes[prefix + "input_layernorm.weight"] = {width};
    shapes[prefix + "post_attention_layernorm.weight"] = {width};
    shapes[prefix + "mlp.gate_proj.weight"] = {model.ffn, width};
    shapes[prefix + "mlp.up_proj.weight"] = {model.ffn, width};
    shapes[prefix + "mlp.down_proj.weight"] = {width, model.ffn};
    if (model.layer_mixers[layer] != kStandardVariant) continue;
    const std::string mixer = MixerPrefix(layer);
    shapes[mixer + "o_proj.weight"] = {width, queries};
    for (const char letter : {'q', 'k', 'v'}) {
      const int64_t rows = letter == 'q' ? queries : keys;
      const std::string stem = mixer + letter;
      shapes[stem + "_proj.weight"] = {rows, width};
      if (model.qkv_bias) shapes[stem + "_proj.bias"] = {rows};
      if (model.qk_norm && letter != 'v') shapes[stem + "_norm.weight"] = {model.head_dim()};
    }
  }
  return shapes;
}

bool IsOfVariant(const std::string& name, const ModelConfig& model) {
  for (int64_t layer = 0; layer < model.layers(); ++layer) {
    if (model.layer_mixers[layer] != kStandardVariant && name.starts_with(MixerPrefix(layer)))
      return true;
  }
  return name == kFixedEmbeddingsTensor || name == kFixedTokensTensor;
}

// A tensor that is missing would start from the seed unnoticed, and one too many belongs to an
// architecture that the engine does not compute.
void RequireDescribedTensors(const StoredWeights& weights, const ModelConfig& model) {
  const StoredTensors& stored = weights.tensors();
  const auto shapes = UsualShapes(model);
  const auto fits = [&](const auto& entry) {
    const auto found = stored.find(entry.first);
    return found != stored.end() && found->second.is_real() && found->second.shape == entry.second;
  };
  if (const auto misfit = std::ranges::find_if_not(shapes, fits); misfit != shapes.end()) {
    const auto found = stored.find(misfit->first);
    throw BadInput(std::format(
        "{}: {} the model that {} describes, whose {} is {}; here it is {}", weights.origin(),
        std::ranges::any_of(shapes, fits) ? "it does not hold" : "none of its tensors fits",
        kConfigFile, misfit->first, DescribeShape(true, misfit->second),
        found == stored.end() ? "missing"
                              : DescribeShape(found->second.is_real(), found->second.shape)));
  }
  for (const auto& [name, tensor] : stored) {
    if (shapes.contains(name) || IsOfVariant(name, model)) continue;
    throw BadInput(std::format("{}: the model that {} describes has no place for its tensor {}",
                               weights.origin(), kConfigFile, Escape(name)));
  }
}

// Those that the file of initial weights is made from.
std::vector<fs::path> SourcesOfWeights(const fs::path& dir, const ModelConfig& config,
                                       const StoredWeights& weights) {
  std::vector<fs::path> files = weights.paths();
  files.push_back(dir / kConfigFile);
  for (const auto& [name, text] : CodeFilesOf(config)) files.push_back(dir / name);
  return files;
}

// Without what only decoding reads, and what frames a model's input.
Json WhatDecidesIds(const fs::path& tokenizer) {
  const TokenizerFile file = ReadTokenizerFile(tokenizer);
  Json json = ParseJson(file.json, file.path.string());
  if (!json.is_object()) return json;
  for (const char* key : {"version", "decoder", "post_processor", "padding", "truncation"})
    json.erase(key);
  return json;
}

}  // namespace

PretrainedModel::PretrainedModel(fs::path dir, const fs::path& cache_dir)
    : dir_(std::move(dir)),
      config_(ReadModelConfig(dir_)),
      weights_(dir_, config_),
      layout_(InitialWeightsOf(config_, weights_.tensors())),
      header_(HeaderOf(layout_)),
      stamp_(cache_dir / kWeightsStamps, SourcesOfWeights(dir_, config_, weights_)) {
  RequireDescribedTensors(weights_, config_);
  RequireIntactModel(dir_);  // It may still lie in its run's folder.
}

bool PretrainedModel::has_tokenizer() const { return fs::exists(dir_ / kTokenizerFile); }

std::vector<fs::path> PretrainedModel::files() const {
  std::vector<fs::path> files = SourcesOfWeights(dir_, config_, weights_);
  for (const std::string_view name :
       {kTokenizerFile, kTokenizerConfigFile, std::string_view("special_tokens_map.json"),
        std::string_view("added_tokens.json")}) {
    if (fs::exists(dir_ / name)) files.push_back(dir_ / name);
  }
  return files;
}

std::vector<std::string_view> PretrainedModel::Pieces() const {
  std::vector<std::string_view> pieces = {header_.bytes};
  for (const std::string& name : header_.order) pieces.push_back(layout_.tensors.at(name).bytes);
  return pieces;
}

const std::string& PretrainedModel::digest() const {
  if (digest_.empty()) digest_ = stamp_.Recall().value_or("");
  if (digest_.empty()) {
    Digest digest;
    for (const std::string_view piece : Pieces()) digest.Add(piece);
    digest_ = digest.Finish();
    stamp_.Remember(digest_);
  }
  return digest_;
}

fs::path PretrainedModel::WriteWeights(const fs::path& cache_dir) const {
  fs::path path = cache_dir / "weights" / (digest() + ".safetensors");
  fs::create_directories(path.parent_path());
  AtomicFile file(path);
  for (const std::string_view piece : Pieces()) file.Append(piece);
  file.Commit();
  return path;
}

bool PretrainedModel::AgreesWith(const fs::path& tokenizer) const {
  return WhatDecidesIds(dir_) == WhatDecidesIds(tokenizer);
}

}  // namespace ablate
