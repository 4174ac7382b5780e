#include "client/data/reader/records.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "client/data/reader/json_lines.h"
#include "client/data/reader/open_file.h"
#include "common/base/text/faults.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Copying and printing a value take stack for each level.
constexpr int kMaxDepth = 64;
constexpr std::array<std::string_view, 3> kNonNumbers = {"NaN", "Infinity", "-Infinity"};

bool IsDeeperThan(int depth, const Json& value) {
  if (!value.is_structured()) return false;
  return depth == 0 || std::any_of(value.begin(), value.end(),
                                   [&](const Json& part) { return IsDeeperThan(depth - 1, part); });
}

// Without the library's code before the cause, and its copy of the text after it.
std::string CauseOf(const Json::exception& error) {
  std::string_view cause = error.what();
  cause = cause.substr(0, cause.find("; last read"));
  const size_t dash = cause.find(" - ");
  cause.remove_prefix(dash == std::string_view::npos ? cause.find(' ') + 1 : dash + 3);
  return Shorten(cause);
}

// Python writes NaN, Infinity and -Infinity, which JSON lacks. They become null.
std::string WithoutNonNumbers(std::string_view json) {
  std::string strict;
  bool in_string = false;
  while (!json.empty()) {
    const auto* word = std::ranges::find_if(
        kNonNumbers, [&](std::string_view each) { return !in_string && json.starts_with(each); });
    const bool is_word = word != kNonNumbers.end();
    const size_t escaped = in_string && json[0] == '\\' ? 1 : 0;
    const std::string_view next = is_word ? *word : json.substr(0, 1 + escaped);
    if (next == "\"") in_string = !in_string;
    strict += is_word ? "null" : next;
    json.remove_prefix(next.size());
  }
  return strict;
}

Json ParseRow(const fs::path& file, const Row& row) {
  // Before parsing, since the parser takes a NUL for the end.
  if (const std::optional<TextFault> fault = FindTextFault(row.bytes)) {
    throw BadRow(file, row.number, fault->cause);
  }
  Json fields = Json::parse(row.bytes, nullptr, /*allow_exceptions=*/false);
  try {
    if (fields.is_discarded()) fields = Json::parse(WithoutNonNumbers(row.bytes));
  } catch (const Json::exception& error) {
    throw BadRow(file, row.number,
                 "not valid JSON (" + CauseOf(error) + "); each row must be one whole JSON object");
  }
  if (!fields.is_object()) {
    throw BadRow(
        file, row.number,
        std::string("a JSON ") + fields.type_name() + ", where each row must be an object");
  }
  return fields;
}

}  // namespace

std::string FieldOfRow(const fs::path& file, const Row& row, const std::string& field) {
  Json fields = ParseRow(file, row);
  const auto value = fields.find(field);
  if (value == fields.end()) {
    std::string names;
    for (const auto& item : fields.items()) {
      names += (names.empty() ? "" : ", ") + DumpJson(item.key());
    }
    throw BadRow(file, row.number, MissingField(field, names));
  }
  if (!value->is_string()) {
    throw BadRow(file, row.number,
                 "the field " + DumpJson(field) + " must be a string, but is a JSON " +
                     value->type_name() + (value->is_null() ? " or NaN" : ""));
  }
  return std::move(value->get_ref<std::string&>());
}

RecordReader::RecordReader(fs::path path) : path_(std::move(path)) {
  OpenedFile opened = OpenFile(path_, std::nullopt);
  rows_ = opened.rows ? std::move(opened.rows)
                      : std::make_unique<LineReader>(*std::move(opened.text), opened.head);
}

RecordReader::~RecordReader() = default;

std::optional<Record> RecordReader::Next() {
  std::optional<Row> row;
  try {
    if (rows_) row = rows_->Next();
  } catch (const BadRow&) {
    throw;
  } catch (const BadInput&) {
    rows_.reset();
    throw;
  }
  if (!row) return std::nullopt;
  Json fields = ParseRow(path_, *row);
  if (IsDeeperThan(kMaxDepth, fields)) {
    throw BadRow(path_, row->number,
                 "the row is nested more than " + std::to_string(kMaxDepth) + " levels deep");
  }
  return Record{std::move(fields), row->number, Place(path_, row->number)};
}

}  // namespace ablate
