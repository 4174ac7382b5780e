#pragma once

#include <cstdint>

// What `ablate-parquet FILE [FIELD]` writes for a Parquet or Arrow file: frames, each a header and
// then `size` bytes. It is a program of its own because libparquet loads dozens of shared
// libraries, and so that a file which crashes the library ends only the reading of that file.
namespace ablate {

// Raise this with any change to the frames.
inline constexpr uint32_t kFramesVersion = 1;

enum class FrameKind : uint32_t {
  kRow,      // The field's bytes, or without a field the row as a JSON object.
  kBadRow,   // The cause.
  kBadFile,  // The cause. The last frame.
  kEnd,      // The last frame.
};

struct FrameHeader {
  uint32_t version = kFramesVersion;
  FrameKind kind = FrameKind::kEnd;
  int64_t row = 0;       // From 1; 0 for the file as a whole.
  int64_t position = 0;  // The file's size, times the share of its rows that have been read.
  uint64_t size = 0;
};

}  // namespace ablate
