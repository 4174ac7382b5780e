#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ablate {

inline constexpr size_t kMaxRowBytes = size_t{256} << 20;
inline constexpr std::string_view kRowTooLong = "the row is longer than the limit of 256 MiB";

struct Row {
  std::string bytes;   // Not yet checked to be UTF-8.
  int64_t number = 0;  // From 1.
};

class RowReader {
 public:
  virtual ~RowReader() = default;

  // Nothing at the end. May be called again after it has thrown BadRow, but not after other faults.
  virtual std::optional<Row> Next() = 0;

  // About how many of the file's stored bytes have been used.
  virtual int64_t position() const = 0;
};

}  // namespace ablate
