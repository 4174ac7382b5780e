#include "client/data/reader/csv_rows.h"

#include <algorithm>
#include <format>
#include <span>
#include <utility>

#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/base/text/faults.h"
#include "common/base/text/file_format.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

constexpr int kLinesThatShowQuoting = 100;

// With no cells if the file is empty.
CsvLine ReadHeader(CsvLines& lines) {
  CsvLine header = lines.Next().value_or(CsvLine());
  // Excel's way to name the delimiter.
  if (!header.cells.empty() && header.cells[0].starts_with("sep=")) {
    header = lines.Next().value_or(CsvLine());
  }
  for (std::string& name : header.cells) {
    name.erase(0, name.find_first_not_of(' '));
    name.erase(name.find_last_not_of(' ') + 1);
  }
  return header;
}

// Some writers of TSV quote as in CSV, and others never do, so that a quote is part of the text.
bool UsesQuotes(const fs::path& path) {
  CsvLines lines(path, {.delimiter = '\t'});
  int quoted = 0;
  int bare = 0;
  try {
    while (quoted + bare < kLinesThatShowQuoting) {
      const std::optional<CsvLine> line = lines.Next();
      if (!line) break;
      if (line->has_stray_quote || line->has_text_after_quotes) {
        ++bare;
      } else if (line->needs_quotes) {
        ++quoted;
      }
    }
  } catch (const BadFile&) {
    ++bare;
  }
  return bare == 0 || quoted > bare;
}

// Spreadsheets write semicolons where the comma is the decimal mark.
CsvDialect DialectOf(const fs::path& path) {
  const char by_name = FormatOfName(path) == NamedFormat::kTsv ? '\t' : ',';
  CsvDialect dialect{.delimiter = by_name};
  size_t most_columns = 0;
  for (const char delimiter : {by_name, ',', '\t', ';', '|'}) {
    CsvLines lines(path, {.delimiter = delimiter, .quotes = false});
    if (const size_t columns = ReadHeader(lines).cells.size(); columns > most_columns) {
      most_columns = columns;
      dialect.delimiter = delimiter;
    }
  }
  dialect.quotes = dialect.delimiter != '\t' || UsesQuotes(path);
  return dialect;
}

}  // namespace

CsvRows::CsvRows(const fs::path& path, const std::optional<std::string>& field)
    : lines_(path, DialectOf(path)) {
  const CsvLine header = ReadHeader(lines_);
  names_ = header.cells;
  if (!field || names_.empty()) return;
  auto named = std::ranges::find(names_, *field);
  if (named == names_.end()) named = std::ranges::find(names_, LowerCase(*field), LowerCase);
  column_ = named - names_.begin();
  if (column_ < names_.size()) return;
  std::string names;
  for (const std::string& name : names_) names += (names.empty() ? "" : ", ") + DumpJson(name);
  throw BadFile(path, header.number,
                MissingField(*field, names) +
                    ". The first line of CSV and TSV names the columns; name the file .txt to read "
                    "it as plain text");
}

std::optional<Row> CsvRows::Next() {
  std::optional<CsvLine> line = lines_.Next();
  // Files that were joined repeat the header.
  while (line && line->cells == names_ && names_.size() > 1) line = lines_.Next();
  if (!line) return std::nullopt;
  Check(*line);
  return Row{column_ ? std::move(line->cells[*column_]) : AsObject(*line), line->number};
}

void CsvRows::Check(const CsvLine& line) const {
  const fs::path& path = lines_.stream().path();
  if (line.has_text_after_quotes) {
    throw BadRow(path, line.number,
                 "text follows a closing quote; in CSV, a quote inside quotes is written twice");
  }
  if (line.cells.size() < names_.size() ||
      !std::ranges::all_of(std::span(line.cells).subspan(names_.size()), &std::string::empty)) {
    throw BadRow(path, line.number,
                 std::format("the header has {} columns and this row {}; in CSV and TSV, a text "
                             "with the delimiter or a line break goes in double quotes",
                             names_.size(), line.cells.size()));
  }
}

std::string CsvRows::AsObject(const CsvLine& line) const {
  Json object = Json::object();
  for (size_t i = 0; i < names_.size(); ++i) {
    if (const std::optional<TextFault> fault = FindTextFault(line.cells[i])) {
      throw BadRow(lines_.stream().path(), line.number, fault->cause);
    }
    object.emplace(names_[i], line.cells[i]);
  }
  return DumpJson(object);
}

}  // namespace ablate
