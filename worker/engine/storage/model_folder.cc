#include "worker/engine/storage/model_folder.h"

#include <format>
#include <string>
#include <string_view>

#include "ablate/keys.h"
#include "ablate/probes.h"
#include "ablate/token_shard.h"
#include "common/base/error.h"
#include "common/core/model_config.h"
#include "common/core/stored_weights.h"
#include "worker/engine/storage/safetensors.h"
#include "worker/engine/storage/token_text.h"

namespace ablate {

namespace fs = std::filesystem;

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
  if (!model.config().init_from.empty()) config["ablate_init_from"] = model.config().init_from;
  ForEachKey(recipe, [&](const Key& key, const auto& value, const auto& /*usual*/) {
    config["ablate_recipe"][key.name.substr(key.name.find('.') + 1)] = value;
  });
  WriteFileAtomically(dir / kConfigFile, DumpJson(config, 2) + "\n");
}

void RequireKnownIds(const NamedTensors& tensors, const ModelConfig& model,
                     std::string_view origin) {
  const auto ids = tensors.find(kFixedTokensTensor);
  if (ids != tensors.end() &&
      ((ids->second < 0) | (ids->second >= model.vocabulary)).any().item<bool>()) {
    throw BadInput(std::format("{}: {} has an id outside the vocabulary", origin, ids->first));
  }
}

std::unique_ptr<Decoder> LoadModelFolder(const fs::path& dir, const Kernels& kernels,
                                         const AllowedCode& allowed) {
  ModelConfig config = ReadModelConfig(dir);
  if (config.has_python() && !allowed.any && config.mixer_configs != allowed.mixers) {
    std::string files;
    for (const auto& [name, text] : CodeFilesOf(config)) files += name + ", ";
    throw BadInput(
        std::format("{}: this model has Python code, which would run with your rights; read {}and "
                    "pass --allow-code if you trust it",
                    dir.string(), files));
  }
  const StoredWeights weights(dir, config);
  const std::string& origin = weights.origin();
  // Before a wrong size in the configuration can ask for all the machine's memory.
  const bool stores_stream = FixedStreamsOf(config).contains(FixedStream::kRandomEmbeddings);
  if (CountParameters(config) + (stores_stream ? config.context * config.hidden : 0) >
      weights.bytes()) {
    throw BadInput(
        std::format("{}: too small for the model that {} describes", origin, kConfigFile));
  }

  NamedTensors stored;
  for (const auto& [name, tensor] : weights.tensors()) stored[name] = TensorOf(tensor);
  auto model = std::make_unique<Decoder>(config, kernels);
  CopyByName(stored, model->Tensors(), origin);
  RequireKnownIds(stored, config, origin);
  return model;
}

}  // namespace ablate
