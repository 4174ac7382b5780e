#include "client/render/format.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <ostream>
#include <set>

#include "client/render/columns.h"
#include "client/render/text.h"
#include "common/base/json.h"

namespace ablate {
namespace {

bool IsNumber(const Value& value) {
  return std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
}

// Unrounded, and empty for NULL.
std::string ExactText(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) {
    return std::isfinite(*real) ? std::format("{}", *real) : NumberToJson(*real).get<std::string>();
  }
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* json = std::get_if<JsonText>(&value)) return json->text;
  return "";
}

std::string TableCell(const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return "-";
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr || !std::isfinite(*real)) return ExactText(value);
  const bool whole_digits = std::abs(*real) >= 1e5 && std::abs(*real) < 1e12;
  return whole_digits ? std::format("{:.0f}", *real) : std::format("{:.6g}", *real);
}

void PrintAligned(const Table& table, std::ostream& out) {
  std::vector<Align> alignments(table.columns.size(), Align::kLeft);
  std::vector<std::vector<std::string>> rows = {table.columns};
  for (const auto& row : table.rows) {
    auto& cells = rows.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      cells.push_back(TableCell(row[i]));
      if (IsNumber(row[i])) alignments[i] = Align::kRight;
    }
  }
  for (const std::string& line : AlignColumns(std::move(rows), alignments)) out << line << '\n';
}

std::string JsonCell(const Value& value) {
  if (std::holds_alternative<std::monostate>(value)) return "null";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return DumpJson(NumberToJson(*real));
  if (const auto* json = std::get_if<JsonText>(&value)) {
    return DumpJson(ParseJson(json->text, "a table's cell"));
  }
  return DumpJson(std::get<std::string>(value));
}

// The columns' names as JSON strings. A repeated name becomes name_2, or the next that is free.
std::vector<std::string> JsonKeys(const std::vector<std::string>& columns) {
  std::set<std::string> given;
  for (const std::string& column : columns) given.insert(DumpJson(column));
  std::set<std::string> used;
  std::vector<std::string> keys;
  for (const std::string& column : columns) {
    std::string key = DumpJson(column);
    for (int copy = 2; used.contains(key); ++copy) {
      std::string numbered = DumpJson(std::format("{}_{}", column, copy));
      if (!given.contains(numbered)) key = std::move(numbered);
    }
    used.insert(key);
    keys.push_back(std::move(key));
  }
  return keys;
}

void PrintJson(const Table& table, std::ostream& out) {
  const std::vector<std::string> keys = JsonKeys(table.columns);
  out << '[';
  for (const auto& row : table.rows) {
    std::string members;
    for (size_t i = 0; i < row.size(); ++i) {
      members.append(i == 0 ? "" : ", ").append(keys[i]).append(": ").append(JsonCell(row[i]));
    }
    out << (&row == table.rows.data() ? "\n  {" : ",\n  {") << PrintableJson(members) << '}';
  }
  out << (table.rows.empty() ? "]\n" : "\n]\n");
}

bool LooksLikeFormula(std::string_view text) {
  // Some spreadsheets take the full-width signs as well.
  static constexpr std::array<std::string_view, 11> kStarts = {
      "=", "+", "-", "@", "\t", "\r", "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
  if (text.starts_with('-') && Json::accept(text)) return false;  // A negative number, as text.
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::ranges::any_of(kStarts, [&](auto start) { return text.starts_with(start); });
}

std::string CsvText(std::string_view raw) {
  std::string text = Printable(raw, "\t\r\n");
  if (LooksLikeFormula(text)) text.insert(0, "'");
  // Semicolons and tabs are quoted for the spreadsheets that split on them.
  if (!text.empty() && text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void PrintCsvRow(const std::vector<Value>& row, std::ostream& out) {
  for (size_t i = 0; i < row.size(); ++i) {
    // A NULL on its own is quoted, because readers pass over a blank line.
    const bool bare =
        IsNumber(row[i]) || (std::holds_alternative<std::monostate>(row[i]) && row.size() > 1);
    out << (i == 0 ? "" : ",") << (bare ? ExactText(row[i]) : CsvText(ExactText(row[i])));
  }
  out << "\r\n";
}

}  // namespace

void Print(const Table& table, Format format, std::ostream& out) {
  switch (format) {
    case Format::kTable:
      PrintAligned(table, out);
      break;
    case Format::kJson:
      PrintJson(table, out);
      break;
    case Format::kCsv:
      PrintCsvRow({table.columns.begin(), table.columns.end()}, out);
      for (const auto& row : table.rows) PrintCsvRow(row, out);
      break;
  }
  out.flush();  // So that a note which follows also appears below it.
}

}  // namespace ablate
