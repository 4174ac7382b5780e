#include "worker/engine/storage/model_folder.h"

#include <format>

#include "ablate/error.h"
#include "ablate/token_shard.h"
#include "worker/engine/storage/model_config.h"
#include "worker/engine/storage/safetensors.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kIndexFile = "model.safetensors.index.json";

// With it, transformers' generate() stops at the end of a document.
Json EndOfTextId(const fs::path& dataset_dir) {
  const Json token = ReadJsonFile(dataset_dir / kTokenizerConfigFile).value("eos_token", Json());
  for (const Json& added :
       ReadJsonFile(dataset_dir / kTokenizerFile).value("added_tokens", Json())) {
    if (added.at("content") == token) return added.at("id");
  }
  return nullptr;
}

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
  }

  std::string origin_;
  std::vector<MappedFile> files_;
  NamedTensors tensors_;
  int64_t bytes_ = 0;
};

// Without what some folders store although it follows from the rest.
NamedTensors WithoutRepetitions(NamedTensors tensors, const ModelConfig& config) {
  // A Python variant may have a buffer of this name.
  if (config.python.source.empty())
    std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with(".inv_freq"); });
  if (!config.tie_embeddings) return tensors;
  // Either name may be the one that was kept of a tied pair.
  if (const auto head = tensors.extract("lm_head.weight"))
    tensors.try_emplace("model.embed_tokens.weight", head.mapped());
  return tensors;
}

}  // namespace

void SaveModelFolder(const Decoder& model, const fs::path& dataset_dir, const fs::path& dir) {
  fs::create_directories(dir);
  WriteSafetensorsFile(model.Tensors(), dir / kWeightsFile);
  for (const std::string_view name : {kTokenizerFile, kTokenizerConfigFile}) {
    WriteFileAtomically(dir / name, ReadFile(dataset_dir / name));
  }
  if (const std::string& source = model.config().python.source; !source.empty())
    WriteFileAtomically(dir / kMixerFile, source);
  if (const auto& modules = model.config().python.modules; !modules.empty())
    WriteFileAtomically(dir / kMixerModulesFile, DumpJson(modules, 2) + "\n");
  Json config = ConfigToJson(model.config());
  config["eos_token_id"] = EndOfTextId(dataset_dir);
  WriteFileAtomically(dir / kConfigFile, DumpJson(config, 2) + "\n");
}

std::unique_ptr<Decoder> LoadModelFolder(const fs::path& dir, const Kernels& kernels,
                                         const AllowedCode& allowed) {
  const ModelConfig config = ReadModelConfig(dir / kConfigFile);
  if (!config.python.source.empty() && !allowed.any && config.python.source != allowed.source) {
    throw BadInput(std::format(
        "{}: this model's variant is Python code, which would run with your rights; read it{}, and "
        "pass --allow-code if you trust it",
        (dir / kMixerFile).string(),
        config.python.modules.empty() ? "" : std::format(" and {}", kMixerModulesFile)));
  }
  const StoredWeights weights(dir);
  const std::string& origin = weights.origin();
  // Before a wrong size in the configuration can ask for all the machine's memory.
  const bool stores_stream = FixedStreamOf(config) == FixedStream::kRandomEmbeddings;
  if (CountParameters(config) + (stores_stream ? config.context * config.hidden : 0) >
      weights.bytes()) {
    throw BadInput(
        std::format("{}: too small for the model that {} describes", origin, kConfigFile));
  }

  const NamedTensors stored = WithoutRepetitions(weights.tensors(), config);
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
