#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/data/reader/rows.h"
#include "client/data/reader/text_cursor.h"

namespace ablate {

// The items of a JSON array, or JSON values that follow one another on any lines. A row's number is
// the line where it starts. Only one is in memory at a time.
class JsonValues : public RowReader {
 public:
  // A row that is a bare string becomes an object with that `field`, if there is one.
  JsonValues(TextCursor cursor, std::optional<std::string> field);

  std::optional<Row> Next() override;
  int64_t position() const override { return cursor_.stream().position(); }

 private:
  void SkipSeparators();
  // Moves the next sign to the row. Throws BadFile at the end.
  char MoveSign(Row& row);
  void MoveRestOfString(Row& row);

  TextCursor cursor_;
  std::optional<std::string> field_;
  bool in_array_ = false;
};

}  // namespace ablate
