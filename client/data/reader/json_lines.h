#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "client/data/reader/rows.h"
#include "common/base/text/text_stream.h"

namespace ablate {

// Without the spaces and line breaks at its start.
std::string_view SkipBlanks(std::string_view text);

// The string in a field of a line. Throws BadRow if there is none. Defined in records.cc.
std::string FieldOfRow(const std::filesystem::path& file, const Row& row, const std::string& field);

// The lines that are not blank.
class LineReader : public RowReader {
 public:
  // `head` is what has been read of the stream already.
  LineReader(TextStream stream, std::string head);

  std::optional<Row> Next() override;
  int64_t position() const override { return stream_.position(); }

 private:
  // The end of the line at `start_`, after reading as much as that takes, up to the limit.
  size_t EndOfLine();

  TextStream stream_;
  std::string buffer_;
  size_t start_ = 0;           // Of the next line in `buffer_`.
  int64_t line_ = 1;           // Its number.
  bool in_long_line_ = false;  // It is the rest of one that has been refused.
};

}  // namespace ablate
