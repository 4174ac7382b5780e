#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/text/byte_stream.h"

namespace ablate {

// A file or pipe as valid UTF-8, with no byte-order mark and with LF for CRLF. It may be
// compressed, and may be UTF-16 if it has that mark. Anything else throws BadFile, with the line.
class TextStream {
 public:
  enum class LineEnds { kLf, kAsStored };

  explicit TextStream(std::filesystem::path path, LineEnds line_ends = LineEnds::kLf);

  // Appends a block of whole characters to `text`. False at the end.
  bool Read(std::string& text);

  // For a caller that can go on after a bad line: lets NUL and invalid UTF-8 pass, and gives all
  // that comes before any other fault.
  bool ReadUnchecked(std::string& text);
  // Throws as Read would have for the block that was read last.
  void Check(std::string_view block) const;

  const std::filesystem::path& path() const { return path_; }
  int64_t position() const { return file_.position(); }

 private:
  enum class Encoding { kUtf8, kUtf16Little, kUtf16Big };

  void ReadBytes();
  void DetectEncoding();
  // Both return what they can decode of `bytes_`, and leave a character that the block cuts off.
  std::string TakeUtf8();
  std::string TakeUtf16();

  std::filesystem::path path_;
  ByteStream file_;
  LineEnds line_ends_;
  Encoding encoding_ = Encoding::kUtf8;
  std::string bytes_;  // Read, but not decoded yet.
  bool exhausted_ = false;
  std::string fault_;            // Follows the blocks that have been given.
  bool pending_return_ = false;  // The last block ended in a CR, which is held back.
  int64_t line_ = 1;             // Where the next block starts.
};

}  // namespace ablate
