#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "worker/engine/model/decoder.h"

// A model as Hugging Face keeps one: config.json, model.safetensors and the tokenizer's files.
namespace ablate {

// Takes the tokenizer's files from `dataset_dir`, unless the model was trained on a probe. The
// recipe is only for the record.
void SaveModelFolder(const Decoder& model, const Recipe& recipe,
                     const std::filesystem::path& dataset_dir, const std::filesystem::path& dir,
                     const std::optional<Probe>& probe = {});

// Throws BadInput if the ids of a fixed stream among the tensors leave the vocabulary.
void RequireKnownIds(const NamedTensors& tensors, const ModelConfig& model,
                     std::string_view origin);

// The Python code that a folder may bring and have run.
struct AllowedCode {
  bool any = false;
  std::vector<MixerConfig> mixers;  // Or else just that of a model with these `mixer_configs`.
};

// Throws BadInput for a damaged folder, for code that is not allowed, and by name for a feature
// that is not implemented.
std::unique_ptr<Decoder> LoadModelFolder(const std::filesystem::path& dir, const Kernels& kernels,
                                         const AllowedCode& allowed = {});

}  // namespace ablate
