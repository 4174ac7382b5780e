#include "common/core/stored_weights.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <sstream>
#include <string_view>
#include <utility>

#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndexFile = "model.safetensors.index.json";

// Wrappers add to a tensor's name: torch.compile, FSDP and checkpointing at any depth, and
// DistributedDataParallel, Lightning and PEFT in front. A model without its head lacks "model.".
std::string UsualTensorName(const std::string& name) {
  constexpr auto kAnywhere = std::to_array<std::string_view>(
      {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"});
  constexpr auto kInFront =
      std::to_array<std::string_view>({"module", "_forward_module", "base_model", "model"});
  std::string usual;
  std::istringstream parts(name);
  for (std::string part; std::getline(parts, part, '.');) {
    if (std::ranges::count(kAnywhere, part) > 0) continue;
    if (!usual.empty()) {
      usual.append(".").append(part);
    } else if (std::ranges::count(kInFront, part) == 0) {
      usual = part == "lm_head" ? part : "model." + part;
    }
  }
  return usual;
}

}  // namespace

std::string MixerPrefix(int64_t layer) { return std::format("model.layers.{}.self_attn.", layer); }

StoredWeights::StoredWeights(const fs::path& dir, ModelConfig& config)
    : origin_(dir / kWeightsFile) {
  if (fs::exists(origin_)) {
    tensors_ = Open(origin_);
  } else if (fs::exists(dir / kIndexFile)) {
    origin_ = paths_.emplace_back(dir / kIndexFile);
    OpenShards(dir);
  } else {
    throw BadInput(std::format(
        "{}: it has neither {} nor {}; other formats, such as pytorch_model.bin, must be saved "
        "as safetensors first",
        dir.string(), kWeightsFile, kIndexFile));
  }
  if (!config.has_python()) GiveUsualNames();  // A Python variant's tensors may have any names.
  SettleTiedHead(config);
}

StoredTensors StoredWeights::Open(const fs::path& path) {
  const std::string_view bytes = files_.emplace_back(path).bytes();
  paths_.push_back(path);
  bytes_ += std::ssize(bytes);
  return ParseSafetensorsLayout(bytes, path).tensors;
}

void StoredWeights::OpenShards(const fs::path& dir) {
  const Json index = ReadJsonFile(origin_);
  if (!index.contains("weight_map") || !index["weight_map"].is_object())
    throw BadInput(origin_ + ": it has no weight_map");
  std::map<std::string, StoredTensors> shards;
  for (const auto& [name, value] : index["weight_map"].get_ref<const Json::object_t&>()) {
    const std::string file = value.is_string() ? value.get<std::string>() : "";
    if (file.empty() || file.find('/') != std::string::npos) {
      throw BadInput(std::format("{}: the shard of {} must be a file of this folder, not {}",
                                 origin_, name, DumpJson(value)));
    }
    if (!shards.contains(file)) shards[file] = Open(dir / file);
    if (!shards[file].contains(name))
      throw BadInput(std::format("{}: it lacks the tensor {}", (dir / file).string(), name));
    tensors_[name] = shards[file][name];
  }
  // transformers reads each shard whole, whatever the index lists of it.
  for (const auto& [file, shard] : shards) tensors_.insert(shard.begin(), shard.end());
}

// It also drops the rotary rates that transformers once stored.
void StoredWeights::GiveUsualNames() {
  for (const auto& [name, tensor] : std::exchange(tensors_, {})) {
    if (name.ends_with(".inv_freq")) continue;
    const std::string usual = UsualTensorName(name);
    if (!tensors_.emplace(usual, tensor).second)
      throw BadInput(std::format("{}: it has {} under two names", origin_, usual));
  }
}

// Either name may be the one that was kept of a tied pair. Where both are there and differ, the
// head was trained on its own, and transformers keeps it whatever the configuration says.
void StoredWeights::SettleTiedHead(ModelConfig& config) {
  const auto head = tensors_.find(kHeadTensor);
  if (!config.tie_embeddings || head == tensors_.end()) return;
  const auto [table, was_missing] = tensors_.try_emplace(kEmbeddingTensor, head->second);
  config.tie_embeddings = was_missing || HoldSameNumbers(table->second, head->second);
  if (config.tie_embeddings) tensors_.erase(head);
}

}  // namespace ablate
