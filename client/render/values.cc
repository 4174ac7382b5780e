#include "client/render/values.h"

namespace ablate {

std::string TextOf(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text == nullptr ? "" : *text;
}

int64_t IntegerOf(const Value& value) {
  const auto* integer = std::get_if<int64_t>(&value);
  return integer == nullptr ? 0 : *integer;
}

std::vector<std::string> FirstColumn(const Table& table) {
  std::vector<std::string> texts;
  texts.reserve(table.rows.size());
  for (const auto& row : table.rows) texts.push_back(TextOf(row[0]));
  return texts;
}

Value TextOrNull(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value NumberOrNull(std::optional<double> number) { return number ? Value(*number) : Value(); }

}  // namespace ablate
