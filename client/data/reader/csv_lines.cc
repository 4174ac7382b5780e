#include "client/data/reader/csv_lines.h"

#include <algorithm>
#include <cstddef>

#include "common/base/text/faults.h"

namespace ablate {

CsvLines::CsvLines(const std::filesystem::path& path, CsvDialect dialect)
    : cursor_(TextStream(path, TextStream::LineEnds::kAsStored)), dialect_(dialect) {}

std::optional<CsvLine> CsvLines::Next() {
  while (cursor_.Peek()) {
    CsvLine line{.number = cursor_.line()};
    const bool starts_quoted = cursor_.Peek() == '"';
    size_t bytes = 0;
    do {
      ReadCell(line);
      bytes += sizeof(std::string) + line.cells.back().size();
      if (bytes > kMaxRowBytes) throw BadFile(stream().path(), line.number, kRowTooLong);
    } while (cursor_.Take(dialect_.delimiter));
    cursor_.Take('\r');
    cursor_.Take('\n');
    const bool only_spaces =
        line.cells.size() == 1 && line.cells[0].find_first_not_of(" \t") == std::string::npos;
    if (!std::ranges::all_of(line.cells, &std::string::empty) && (starts_quoted || !only_spaces)) {
      return line;
    }
  }
  return std::nullopt;
}

void CsvLines::ReadCell(CsvLine& line) {
  const auto ends_cell = [delimiter = dialect_.delimiter](char c) {
    return c == delimiter || c == '\n' || c == '\r';
  };
  std::string& cell = line.cells.emplace_back();
  if (!dialect_.quotes || !cursor_.Take('"')) {
    cursor_.AppendUntil(ends_cell, cell);
    line.has_stray_quote = line.has_stray_quote || cell.find('"') != std::string::npos;
    return;
  }
  while (true) {
    cursor_.AppendUntil([](char c) { return c == '"'; }, cell);
    if (!cursor_.Take('"')) {
      throw BadFile(stream().path(), line.number,
                    "a quote of this CSV row is never closed; fetch or write the file again");
    }
    if (!cursor_.Take('"')) break;
    cell += '"';
  }
  std::string after;
  cursor_.AppendUntil(ends_cell, after);
  if (after.find_first_not_of(' ') != std::string::npos) line.has_text_after_quotes = true;
  line.needs_quotes = line.needs_quotes ||
                      std::ranges::any_of(cell, [&](char c) { return c == '"' || ends_cell(c); });
}

}  // namespace ablate
