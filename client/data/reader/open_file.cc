#include "client/data/reader/open_file.h"

#include <cstddef>
#include <string_view>
#include <utility>

#include "client/data/reader/csv_rows.h"
#include "client/data/reader/json_lines.h"
#include "client/data/reader/json_values.h"
#include "client/data/reader/parquet_rows.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

enum class Layout { kText, kJsonLines, kJsonValues };

// Whether the text starts with these signs, with any blanks before each.
bool OpensWith(std::string_view signs, std::string_view text) {
  for (const char sign : signs) {
    text = SkipBlanks(text);
    if (!text.starts_with(sign)) return false;
    text.remove_prefix(1);
  }
  return true;
}

// As a string, or as a column of them, which pandas writes with the keys "0", "1" and so on.
bool HasTextAt(const std::string& key, std::string_view json) {
  const std::string quoted = '"' + key + '"';
  for (size_t at = json.find(quoted); at != std::string_view::npos; at = json.find(quoted)) {
    json.remove_prefix(at + quoted.size());
    if (OpensWith(":\"", json) || OpensWith(":[\"", json) || OpensWith(":{\"0\"", json))
      return true;
  }
  return false;
}

Layout LayoutOf(NamedFormat named, std::string_view head, const std::optional<std::string>& field) {
  head = SkipBlanks(head);
  if (named == NamedFormat::kText) return Layout::kText;
  if (OpensWith("[{\"", head)) return Layout::kJsonValues;
  // A damaged first line must be an error, not a reason to read the file as plain text.
  if (named == NamedFormat::kJsonLines || OpensWith("{\"", head.substr(0, head.find('\n')))) {
    return Layout::kJsonLines;
  }
  if (named == NamedFormat::kJson && (head.starts_with('[') || !field || HasTextAt(*field, head))) {
    return Layout::kJsonValues;
  }
  return Layout::kText;
}

}  // namespace

OpenedFile OpenFile(const std::filesystem::path& path, const std::optional<std::string>& field,
                    bool json_is_rows) {
  const NamedFormat named = FormatOfName(path);
  if (IsParquet(path) || IsArrow(path)) {
    return {.rows = std::make_unique<ParquetRows>(path, field), .rows_are_json = !field};
  }
  if (named == NamedFormat::kCsv || named == NamedFormat::kTsv) {
    return {.rows = std::make_unique<CsvRows>(path, field), .rows_are_json = !field};
  }
  TextStream stream(path);
  std::string head;
  stream.ReadUnchecked(head);
  const Layout layout = LayoutOf(named, head, json_is_rows ? std::nullopt : field);
  if (layout == Layout::kJsonValues) {
    TextCursor cursor(std::move(stream), std::move(head));
    return {.rows = std::make_unique<JsonValues>(std::move(cursor), field)};
  }
  if (layout == Layout::kJsonLines) {
    return {.rows = std::make_unique<LineReader>(std::move(stream), std::move(head))};
  }
  return {.text = std::move(stream), .head = std::move(head)};
}

}  // namespace ablate
