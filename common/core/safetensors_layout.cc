#include "common/core/safetensors_layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <format>
#include <functional>
#include <numeric>

#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // As the format's own library has it.

struct TypeRow {
  NumberType type;
  std::string_view name;
  uint64_t bytes;
  bool is_real;
};
// In the order of NumberType.
constexpr std::array<TypeRow, 7> kTypeRows = {{{NumberType::kFloat64, "F64", 8, true},
                                               {NumberType::kInt64, "I64", 8, false},
                                               {NumberType::kFloat32, "F32", 4, true},
                                               {NumberType::kInt32, "I32", 4, false},
                                               {NumberType::kBfloat16, "BF16", 2, true},
                                               {NumberType::kFloat16, "F16", 2, true},
                                               {NumberType::kByte, "U8", 1, false}}};

StoredTensor ParseTensor(const std::string& name, const Json& entry, std::string_view data) {
  const std::string type_name = entry.at("dtype");
  const auto* row = std::ranges::find(kTypeRows, type_name, &TypeRow::name);
  if (row == kTypeRows.end())
    throw BadInput(std::format("{} has the unsupported type {}", name, type_name));

  const std::vector<int64_t> shape = entry.at("shape");
  const uint64_t begin = entry.at("data_offsets").at(0);
  const uint64_t end = entry.at("data_offsets").at(1);
  uint64_t bytes = row->bytes;
  bool possible = begin <= end && end <= data.size();
  for (const int64_t size : shape)
    possible &= size >= 0 && !__builtin_mul_overflow(bytes, size, &bytes);
  if (!possible || bytes != end - begin) {
    throw BadInput(std::format("the data of {} is cut short or does not fit its shape", name));
  }
  return {row->type, shape, data.substr(begin, bytes)};
}

template <typename Number>
Number ElementOf(const StoredTensor& tensor, int64_t index) {
  Number number{};
  std::memcpy(&number, tensor.bytes.data() + index * sizeof number, sizeof number);
  return number;
}

// A sign, five bits of exponent and ten of fraction.
float FromFloat16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const int significand = exponent == 0 ? fraction : 1024 + fraction;
  float size = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits >> 15) != 0 ? -size : size;
}

float RealAt(const StoredTensor& tensor, int64_t index) {
  if (tensor.type == NumberType::kFloat64)
    return static_cast<float>(ElementOf<double>(tensor, index));
  if (tensor.type == NumberType::kFloat32) return ElementOf<float>(tensor, index);
  const auto bits = ElementOf<uint16_t>(tensor, index);
  return tensor.type == NumberType::kFloat16 ? FromFloat16(bits)
                                             : std::bit_cast<float>(uint32_t{bits} << 16);
}

}  // namespace

bool StoredTensor::is_real() const { return kTypeRows.at(static_cast<size_t>(type)).is_real; }

int64_t StoredTensor::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

SafetensorsLayout ParseSafetensorsLayout(std::string_view bytes, const std::string& origin) {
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
  SafetensorsLayout layout;
  try {
    for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
      if (name == "__metadata__") {
        entry.get_to(layout.metadata);
      } else {
        layout.tensors[name] = ParseTensor(name, entry, bytes.substr(header_bytes));
      }
    }
  } catch (const BadInput& error) {
    throw BadInput(std::format("{}: {}", origin, error.what()));
  } catch (const std::exception& error) {
    throw BadInput(std::format("{}: the header is malformed: {}", origin, error.what()));
  }
  return layout;
}

SafetensorsHeader HeaderOf(const SafetensorsLayout& layout) {
  Json json = {{"__metadata__", layout.metadata}};
  SafetensorsHeader header;
  uint64_t offset = 0;
  // The widest numbers first, so that every tensor is aligned.
  for (const TypeRow& row : kTypeRows) {
    for (const auto& [name, tensor] : layout.tensors) {
      if (tensor.type != row.type) continue;
      const uint64_t end = offset + tensor.count() * row.bytes;
      json[name] = {{"dtype", row.name}, {"shape", tensor.shape}, {"data_offsets", {offset, end}}};
      offset = end;
      header.order.push_back(name);
    }
  }
  std::string text = DumpJson(json);
  text.append(-text.size() % 8, ' ');
  const uint64_t size = text.size();
  header.bytes = std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;
  return header;
}

bool HoldSameNumbers(const StoredTensor& a, const StoredTensor& b) {
  if (!a.is_real() || !b.is_real() || a.shape != b.shape) return false;
  if (a.type == b.type && a.bytes == b.bytes) return true;
  for (int64_t index = 0, count = a.count(); index < count; ++index) {
    if (RealAt(a, index) != RealAt(b, index)) return false;
  }
  return true;
}

std::string DescribeShape(bool is_real, const std::vector<int64_t>& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += std::format("{}{}", sizes.empty() ? "" : ", ", size);
  return std::format("{} [{}]", is_real ? "real" : "integer", sizes);
}

}  // namespace ablate
