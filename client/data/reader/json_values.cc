#include "client/data/reader/json_values.h"

#include <utility>

#include "common/base/json.h"
#include "common/base/text/faults.h"

namespace ablate {
namespace {

constexpr const char* kJsonEndsEarly =
    "the JSON ends before it is complete; fetch or write it again";

bool SeparatesValues(char c) { return c == ' ' || c == '\n' || c == ',' || c == '\t' || c == '\r'; }

bool ShapesJson(char c) { return c == '"' || c == '{' || c == '}' || c == '[' || c == ']'; }

}  // namespace

JsonValues::JsonValues(TextCursor cursor, std::optional<std::string> field)
    : cursor_(std::move(cursor)), field_(std::move(field)) {
  SkipSeparators();
  in_array_ = cursor_.Take('[');
}

void JsonValues::SkipSeparators() {
  std::string skipped;
  cursor_.AppendUntil([](char c) { return !SeparatesValues(c); }, skipped);
}

char JsonValues::MoveSign(Row& row) {
  const std::optional<char> sign = cursor_.Peek();
  if (!sign) throw BadFile(cursor_.stream().path(), row.number, kJsonEndsEarly);
  cursor_.Take(*sign);
  row.bytes += *sign;
  return *sign;
}

void JsonValues::MoveRestOfString(Row& row) {
  while (true) {
    cursor_.AppendUntil([](char c) { return c == '"' || c == '\\'; }, row.bytes);
    if (MoveSign(row) == '"') return;
    MoveSign(row);
  }
}

std::optional<Row> JsonValues::Next() {
  SkipSeparators();
  if (in_array_ && cursor_.Take(']')) {
    in_array_ = false;
    SkipSeparators();
    if (cursor_.Peek()) {
      throw BadFile(cursor_.stream().path(), cursor_.line(),
                    "more follows the JSON array; write one array, or one object on each line");
    }
  }
  if (!in_array_ && !cursor_.Peek()) return std::nullopt;

  Row row{.number = cursor_.line()};
  cursor_.AppendUntil([](char c) { return ShapesJson(c) || SeparatesValues(c); }, row.bytes);
  if (!row.bytes.empty()) return row;
  int64_t depth = 0;
  do {
    cursor_.AppendUntil([](char c) { return ShapesJson(c); }, row.bytes);
    const char sign = MoveSign(row);
    if (sign == '"') {
      MoveRestOfString(row);
    } else {
      depth += sign == '{' || sign == '[' ? 1 : -1;
    }
  } while (depth > 0);
  if (field_ && row.bytes.starts_with('"')) {
    row.bytes = "{" + DumpJson(*field_) + ":" + row.bytes + "}";
  }
  return row;
}

}  // namespace ablate
