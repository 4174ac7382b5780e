#include "worker/engine/storage/safetensors.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <utility>

#include "common/base/error.h"
#include "common/base/files.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

// In the order of NumberType.
constexpr std::array kScalarTypes = {at::kDouble,   at::kLong, at::kFloat, at::kInt,
                                     at::kBFloat16, at::kHalf, at::kByte};

std::string ShapeText(const at::Tensor& tensor) {
  return DescribeShape(tensor.is_floating_point(), tensor.sizes().vec());
}

}  // namespace

at::Tensor TensorOf(const StoredTensor& stored) {
  const at::ScalarType type = kScalarTypes.at(static_cast<size_t>(stored.type));
  char* start = const_cast<char*>(stored.bytes.data());
  if (reinterpret_cast<uintptr_t>(start) % c10::elementSize(type) == 0)
    return at::from_blob(start, stored.shape, type);
  at::Tensor aligned = at::empty(stored.shape, type);
  std::ranges::copy(stored.bytes, static_cast<char*>(aligned.data_ptr()));
  return aligned;
}

Safetensors ParseSafetensors(std::string_view bytes, const std::string& origin) {
  SafetensorsLayout layout = ParseSafetensorsLayout(bytes, origin);
  Safetensors content{.metadata = std::move(layout.metadata)};
  try {
    for (const auto& [name, stored] : layout.tensors) content.tensors[name] = TensorOf(stored);
  } catch (const c10::Error& error) {  // An empty tensor's other sizes may be past any limit.
    throw BadInput(
        std::format("{}: the header is malformed: {}", origin, error.what_without_backtrace()));
  }
  return content;
}

void WriteSafetensors(const Safetensors& content,
                      const std::function<void(std::string_view)>& sink) {
  SafetensorsLayout layout{.metadata = content.metadata};
  for (const auto& [name, tensor] : content.tensors) {
    const auto* type = std::ranges::find(kScalarTypes, tensor.scalar_type());
    TORCH_CHECK(type != kScalarTypes.end(), "a tensor's type cannot be stored");
    layout.tensors[name] = {static_cast<NumberType>(type - kScalarTypes.begin()),
                            tensor.sizes().vec()};
  }
  const SafetensorsHeader header = HeaderOf(layout);
  sink(header.bytes);
  for (const std::string& name : header.order) {
    const at::Tensor dense = content.tensors.at(name).cpu().contiguous();
    sink({static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
    NoteWork();
  }
}

void WriteSafetensorsFile(const NamedTensors& tensors, const std::filesystem::path& path,
                          std::map<std::string, std::string> metadata) {
  metadata["format"] = "pt";
  AtomicFile file(path);
  WriteSafetensors({tensors, std::move(metadata)},
                   [&](std::string_view bytes) { file.Append(bytes); });
  file.Commit();
}

void CopyByName(const NamedTensors& from, const NamedTensors& to, const std::string& origin,
                const std::function<void()>& after_each) {
  for (const auto& [name, tensor] : to) {
    const auto found = from.find(name);
    if (found == from.end())
      throw BadInput(std::format("{}: it lacks the tensor {}", origin, name));
    if (ShapeText(found->second) != ShapeText(tensor)) {
      throw BadInput(std::format("{}: {} is {}, but the model's is {}", origin, name,
                                 ShapeText(found->second), ShapeText(tensor)));
    }
  }
  for (const auto& [name, tensor] : from) {
    if (!to.contains(name))
      throw BadInput(std::format("{}: the model has no place for its tensor {}", origin, name));
  }
  for (const auto& [name, tensor] : to) {
    tensor.copy_(from.at(name));
    if (after_each) after_each();
    NoteWork();
  }
}

}  // namespace ablate
