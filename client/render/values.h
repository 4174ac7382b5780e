#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/table.h"

// Between a table's values and plain types.
namespace ablate {

// NULL reads as empty or 0.
std::string TextOf(const Value& value);
int64_t IntegerOf(const Value& value);
std::vector<std::string> FirstColumn(const Table& table);

Value TextOrNull(const std::string& text);
Value NumberOrNull(std::optional<double> number);

}  // namespace ablate
