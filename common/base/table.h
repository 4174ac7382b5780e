#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace ablate {

// Text that is itself JSON, such as a list: JSON output nests it, and other formats show the text.
struct JsonText {
  std::string text;
  bool operator==(const JsonText&) const = default;
};

// std::monostate is SQL's NULL. A double may be NaN or infinite.
using Value = std::variant<std::monostate, int64_t, double, std::string, JsonText>;

// What a query returns and what a command prints. Each row has a value for each column.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
};

}  // namespace ablate
