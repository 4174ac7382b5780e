#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// The safetensors format without LibTorch, so that planning can read it too.
namespace ablate {

// From the widest to the narrowest.
enum class NumberType { kFloat64, kInt64, kFloat32, kInt32, kBfloat16, kFloat16, kByte };

struct StoredTensor {
  NumberType type = NumberType::kFloat32;
  std::vector<int64_t> shape;
  std::string_view bytes;  // They need not be aligned.

  bool is_real() const;
  int64_t count() const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

struct SafetensorsLayout {
  StoredTensors tensors;
  std::map<std::string, std::string> metadata;
};

// The tensors point into `bytes`. Throws BadInput that names `origin`.
SafetensorsLayout ParseSafetensorsLayout(std::string_view bytes, const std::string& origin);

// A file is these bytes, and then those of the tensors in this order.
struct SafetensorsHeader {
  std::string bytes;
  std::vector<std::string> order;
};

// It does not look at the tensors' bytes.
SafetensorsHeader HeaderOf(const SafetensorsLayout& layout);

// Whether both are real, have one shape, and are equal once they are float32.
bool HoldSameNumbers(const StoredTensor& a, const StoredTensor& b);

// Such as "real [4, 2]".
std::string DescribeShape(bool is_real, const std::vector<int64_t>& shape);

}  // namespace ablate
