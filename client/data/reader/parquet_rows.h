#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "client/data/reader/frames.h"
#include "client/data/reader/rows.h"
#include "common/base/files.h"

namespace ablate {

// The rows of a Parquet or Arrow file, from an `ablate-parquet` process: each is the bytes of
// `field`, or without one a JSON object.
class ParquetRows : public RowReader {
 public:
  ParquetRows(std::filesystem::path path, const std::optional<std::string>& field);
  ParquetRows(const ParquetRows&) = delete;
  ParquetRows& operator=(const ParquetRows&) = delete;
  ~ParquetRows() override;

  std::optional<Row> Next() override;
  int64_t position() const override { return last_.position; }

 private:
  void Receive(std::span<char> bytes);
  // Returns the process's wait status.
  int Reap();

  std::filesystem::path path_;
  Descriptor pipe_;
  pid_t process_ = -1;
  FrameHeader last_{.kind = FrameKind::kRow};
};

}  // namespace ablate
