#include "worker/engine/storage/model_folder.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <sstream>
#include <string_view>
#include <vector>

#include "ablate/keys.h"
#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "common/base/error.h"
#include "worker/engine/storage/model_config.h"
#include "worker/engine/storage/safetensors.h"
#include "worker/engine/storage/token_text.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";
constexpr const char* kAdapterFile = "adapter_config.json";

// The tensors of a folder, in one file or in the shards that an index lists.
class StoredWeights {
 public:
  explicit StoredWeights(const fs::path& dir) : origin_(dir / kWeightsFile) {
    if (fs::exists(origin_)) {
      tensors_ = Open(origin_);
    } else if (fs::exists(dir / kIndexFile)) {
      origin_ = dir / kIndexFile;
      OpenShards(dir);
    } else {
      throw BadInput(std::format(
          "{}: it has neither {} nor {}; other formats, such as pytorch_model.bin, must be saved "
          "as safetensors first",
          dir.string(), kWeightsFile, kIndexFile));
    }
  }

  const std::string& origin() const { return origin_; }
  // They point into the files.
  const NamedTensors& tensors() const { return tensors_; }
  int64_t bytes() const { return bytes_; }

 private:
  NamedTensors Open(const fs::path& path) {
    const std::string_view bytes = files_.emplace_back(path).bytes();
    bytes_ += std::ssize(bytes);
    return ParseSafetensors(bytes, path).tensors;
  }

  void OpenShards(const fs::path& dir) {
    const Json index = ReadJsonFile(origin_);
    if (!index.contains("weight_map") || !index["weight_map"].is_object())
      throw BadInput(origin_ + ": it has no weight_map");
    std::map<std::string, NamedTensors> shards;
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

  std::string origin_;
  std::vector<MappedFile> files_;
  NamedTensors tensors_;
  int64_t bytes_ = 0;
};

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

// Under the names that transformers gives them, and without the rotary rates that it once stored.
NamedTensors UnderUsualNames(const StoredWeights& weights) {
  NamedTensors tensors;
  for (const auto& [name, tensor] : weights.tensors()) {
    if (name.ends_with(".inv_freq")) continue;
    const std::string usual = UsualTensorName(name);
    if (!tensors.emplace(usual, tensor).second)
      throw BadInput(std::format("{}: it has {} under two names", weights.origin(), usual));
  }
  return tensors;
}

// Either name may be the one that was kept of a tied pair. Where both are there and differ, the
// head was trained on its own, and transformers keeps it whatever the configuration says.
void SettleTiedHead(NamedTensors& tensors, ModelConfig& config) {
  const auto head = tensors.find("lm_head.weight");
  if (!config.tie_embeddings || head == tensors.end()) return;
  const Tensor& table =
      tensors.try_emplace("model.embed_tokens.weight", head->second).first->second;
  config.tie_embeddings =
      table.is_same(head->second) || table.to(at::kFloat).equal(head->second.to(at::kFloat));
  if (config.tie_embeddings) tensors.erase(head);
}

}  // namespace

void SaveModelFolder(const Decoder& model, const Recipe& recipe, const fs::path& dataset_dir,
                     const fs::path& dir, const std::optional<Probe>& probe) {
  fs::create_directories(dir);
  WriteSafetensorsFile(model.Tensors(), dir / kWeightsFile);
  for (const auto& [name, text] : CodeFilesOf(model.config()))
    WriteFileAtomically(dir / name, text);
  Json config = ConfigToJson(model.config());
  if (probe) {
    config[kProbeConfigKey] = {{"name", probe->name}, {"answers", probe->answers}};
  } else {
    for (const std::string_view name : {kTokenizerFile, kTokenizerConfigFile}) {
      WriteFileAtomically(dir / name, ReadFile(dataset_dir / name));
    }
    // With it, transformers' generate() stops at the end of a document.
    config["eos_token_id"] = EndOfTextId(dataset_dir);
  }
  ForEachKey(recipe, [&](const Key& key, const auto& value, const auto& /*usual*/) {
    config["ablate_recipe"][key.name.substr(key.name.find('.') + 1)] = value;
  });
  WriteFileAtomically(dir / kConfigFile, DumpJson(config, 2) + "\n");
}

std::unique_ptr<Decoder> LoadModelFolder(const fs::path& dir, const Kernels& kernels,
                                         const AllowedCode& allowed) {
  if (fs::exists(dir / kAdapterFile)) {
    throw BadInput(std::format(
        "{}: adapters are not implemented; save the model after PEFT's merge_and_unload, in a "
        "folder of its own",
        (dir / kAdapterFile).string()));
  }
  ModelConfig config = ReadModelConfig(dir / kConfigFile);
  if (config.has_python() && !allowed.any && config.mixer_configs != allowed.mixers) {
    std::string files;
    for (const auto& [name, text] : CodeFilesOf(config)) files += name + ", ";
    throw BadInput(
        std::format("{}: this model has Python code, which would run with your rights; read {}and "
                    "pass --allow-code if you trust it",
                    dir.string(), files));
  }
  const StoredWeights weights(dir);
  const std::string& origin = weights.origin();
  // Before a wrong size in the configuration can ask for all the machine's memory.
  const bool stores_stream = FixedStreamsOf(config).contains(FixedStream::kRandomEmbeddings);
  if (CountParameters(config) + (stores_stream ? config.context * config.hidden : 0) >
      weights.bytes()) {
    throw BadInput(
        std::format("{}: too small for the model that {} describes", origin, kConfigFile));
  }

  // A Python variant's tensors may have any names.
  NamedTensors stored = config.has_python() ? weights.tensors() : UnderUsualNames(weights);
  SettleTiedHead(stored, config);
  auto model = std::make_unique<Decoder>(config, kernels);
  CopyByName(stored, model->Tensors(), origin);
  for (const auto& [name, tensor] : stored) {
    if (!tensor.is_floating_point() && !model->parameters().constants().contains(name) &&
        ((tensor < 0) | (tensor >= config.vocabulary)).any().item<bool>()) {
      throw BadInput(std::format("{}: {} has an id outside the vocabulary", origin, name));
    }
  }
  return model;
}

}  // namespace ablate
