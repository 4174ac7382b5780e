#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/data/reader/text_cursor.h"

namespace ablate {

struct CsvDialect {
  char delimiter = ',';
  bool quotes = true;  // A cell may be in double quotes, inside which one is written twice.
};

struct CsvLine {
  std::vector<std::string> cells;
  int64_t number = 0;
  bool has_stray_quote = false;  // In a cell that does not start with one.
  bool has_text_after_quotes = false;
  bool needs_quotes = false;  // A cell in quotes has a quote, the delimiter or a line break.
};

// Cuts a file of delimited values into cells, exactly as they are stored.
class CsvLines {
 public:
  CsvLines(const std::filesystem::path& path, CsvDialect dialect);

  // The next that has any text, or nothing at the end. Throws BadFile for an unclosed quote.
  std::optional<CsvLine> Next();

  const TextStream& stream() const { return cursor_.stream(); }

 private:
  void ReadCell(CsvLine& line);

  TextCursor cursor_;
  CsvDialect dialect_;
};

}  // namespace ablate
