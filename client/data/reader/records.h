#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "common/base/json.h"

namespace ablate {

class RowReader;

struct Record {
  // An object, nested at most 64 deep, whose strings are valid UTF-8. Parquet's structs and maps
  // are objects, its lists arrays, and its NaN and infinities null.
  Json fields;
  int64_t row = 0;    // From 1: the line of a text format, or the row of Parquet or Arrow.
  std::string where;  // "FILE:ROW", to start a message with.
};

// The rows of a file in any format that a corpus may have. What would be plain text there is JSON
// Lines here.
class RecordReader {
 public:
  // Throws BadInput if the file cannot be read.
  explicit RecordReader(std::filesystem::path path);
  ~RecordReader();

  // Nothing at the end. Throws BadInput with the file and row of a fault. A caller that skips
  // faults may go on: it gets the next row, or nothing if the rest of the file is lost.
  std::optional<Record> Next();

 private:
  std::filesystem::path path_;
  std::unique_ptr<RowReader> rows_;
};

}  // namespace ablate
