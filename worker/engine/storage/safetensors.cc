#include "worker/engine/storage/safetensors.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <array>
#include <cstring>
#include <format>
#include <utility>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "worker/engine/runtime/heartbeat.h"

namespace ablate {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // As the format's own library has it.

struct Type {
  std::string_view name;
  at::ScalarType scalar;
};
constexpr std::array<Type, 7> kTypes = {{{"F64", at::kDouble},
                                         {"I64", at::kLong},
                                         {"F32", at::kFloat},
                                         {"I32", at::kInt},
                                         {"BF16", at::kBFloat16},
                                         {"F16", at::kHalf},
                                         {"U8", at::kByte}}};

at::Tensor ParseTensor(const std::string& name, const Json& entry, std::string_view data) {
  const std::string type_name = entry.at("dtype");
  const auto* type = std::ranges::find(kTypes, type_name, &Type::name);
  if (type == kTypes.end())
    throw BadInput(std::format("{} has the unsupported type {}", name, type_name));

  const std::vector<int64_t> shape = entry.at("shape");
  const uint64_t begin = entry.at("data_offsets").at(0);
  const uint64_t end = entry.at("data_offsets").at(1);
  const uint64_t number_bytes = c10::elementSize(type->scalar);
  uint64_t bytes = number_bytes;
  bool possible = begin <= end && end <= data.size();
  for (const int64_t size : shape)
    possible &= size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes);
  if (!possible || bytes != end - begin) {
    throw BadInput(std::format("the data of {} is cut short or does not fit its shape", name));
  }

  char* start = const_cast<char*>(data.data()) + begin;
  if (reinterpret_cast<uintptr_t>(start) % number_bytes == 0)
    return at::from_blob(start, shape, type->scalar);
  at::Tensor aligned = at::empty(shape, type->scalar);
  std::copy_n(start, bytes, static_cast<char*>(aligned.data_ptr()));
  return aligned;
}

std::string ShapeText(const at::Tensor& tensor) {
  return c10::str(tensor.is_floating_point() ? "real " : "integer ", tensor.sizes());
}

}  // namespace

Safetensors ParseSafetensors(std::string_view bytes, const std::string& origin) {
  uint64_t header_bytes = 0;
  if (bytes.size() >= sizeof header_bytes)
    std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
  if (bytes.starts_with("version https://git-lfs"))
    throw BadInput(origin + ": a Git LFS pointer, not the weights; run `git lfs pull`");
  if (header_bytes == 0 || header_bytes > bytes.size() - sizeof header_bytes)
    throw BadInput(origin + ": not a safetensors file, or one that is cut short");
  if (header_bytes > kMaxHeaderBytes) {
    throw BadInput(std::format("{}: its header has {} bytes, and the limit is {}", origin,
                               header_bytes, kMaxHeaderBytes));
  }
  bytes.remove_prefix(sizeof header_bytes);
  const Json header = ParseJson(bytes.substr(0, header_bytes), origin);
  Safetensors content;
  try {
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == "__metadata__") {
        entry.get_to(content.metadata);
      } else {
        content.tensors[name] = ParseTensor(name, entry, bytes.substr(header_bytes));
      }
    }
  } catch (const BadInput& error) {
    throw BadInput(std::format("{}: {}", origin, error.what()));
  } catch (const std::exception& error) {
    throw BadInput(std::format("{}: the header is malformed: {}", origin, error.what()));
  }
  return content;
}

void WriteSafetensors(const Safetensors& content,
                      const std::function<void(std::string_view)>& sink) {
  Json header = {{"__metadata__", content.metadata}};
  std::vector<at::Tensor> ordered;
  uint64_t offset = 0;
  // The widest numbers first, so that every tensor is aligned.
  for (const Type& type : kTypes) {
    for (const auto& [name, tensor] : content.tensors) {
      if (tensor.scalar_type() != type.scalar) continue;
      header[name] = {{"dtype", type.name},
                      {"shape", tensor.sizes().vec()},
                      {"data_offsets", {offset, offset + tensor.nbytes()}}};
      offset += tensor.nbytes();
      ordered.push_back(tensor);
    }
  }
  TORCH_CHECK(ordered.size() == content.tensors.size(), "a tensor's type cannot be stored");

  std::string text = DumpJson(header);
  text.append(-text.size() % 8, ' ');
  const uint64_t header_bytes = text.size();
  sink({reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes});
  sink(text);
  for (const at::Tensor& tensor : ordered) {
    const at::Tensor dense = tensor.cpu().contiguous();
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
