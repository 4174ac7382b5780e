#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "common/base/files.h"
#include "common/base/text/decompressor.h"

namespace ablate {

// The bytes of a file or pipe, decompressed if they are gzip or zstd.
class ByteStream {
 public:
  // Throws BadInput, with the path, if it cannot be read.
  explicit ByteStream(std::filesystem::path path);

  // Fills `bytes`, unless the stream ends first, and returns how many it got.
  size_t Read(std::span<char> bytes);

  // Why the stream has ended early; empty unless it has.
  const std::string& damage() const { return damage_; }

  // The bytes taken from the file so far.
  int64_t position() const { return position_; }

 private:
  // Reads more of the file once `input_` is used up. False at its end.
  bool HasInput();
  size_t Decompress(std::span<char> bytes);

  std::filesystem::path path_;
  Descriptor file_;
  std::string input_;
  size_t used_ = 0;
  int64_t position_ = 0;
  bool at_end_ = false;
  std::unique_ptr<Decompressor> decompressor_;
  std::string damage_;
};

}  // namespace ablate
