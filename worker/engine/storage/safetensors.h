#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/core/safetensors_layout.h"
#include "worker/engine/model/parameters.h"

namespace ablate {

struct Safetensors {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

// It points into the stored bytes if they are aligned, and must not be written to.
at::Tensor TensorOf(const StoredTensor& stored);

// The tensors point into `bytes`, and must not be written to. Throws BadInput that names `origin`.
Safetensors ParseSafetensors(std::string_view bytes, const std::string& origin);

// Hands the file to `sink` piece by piece. The tensors may be on any device.
void WriteSafetensors(const Safetensors& content,
                      const std::function<void(std::string_view)>& sink);
void WriteSafetensorsFile(const NamedTensors& tensors, const std::filesystem::path& path,
                          std::map<std::string, std::string> metadata = {});

// Copies each tensor of `from` into its namesake. Throws BadInput, before it has changed any,
// unless the names, the shapes and the kinds of number are the same on both sides.
void CopyByName(const NamedTensors& from, const NamedTensors& to, const std::string& origin,
                const std::function<void()>& after_each = nullptr);

}  // namespace ablate
