#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "client/data/reader/csv_lines.h"
#include "client/data/reader/rows.h"

namespace ablate {

// The rows of a CSV or TSV file, whose first line names the columns: each is the bytes of `field`,
// or without one a JSON object of strings.
class CsvRows : public RowReader {
 public:
  // Throws BadFile if there is no such column.
  CsvRows(const std::filesystem::path& path, const std::optional<std::string>& field);

  std::optional<Row> Next() override;
  int64_t position() const override { return lines_.stream().position(); }

 private:
  void Check(const CsvLine& line) const;
  std::string AsObject(const CsvLine& line) const;

  CsvLines lines_;
  std::vector<std::string> names_;
  std::optional<size_t> column_;
};

}  // namespace ablate
