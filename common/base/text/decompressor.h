#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace ablate {

// Decompresses any number of gzip members or zstd frames in a row.
class Decompressor {
 public:
  // For a stream that starts with these bytes; null if it is neither.
  static std::unique_ptr<Decompressor> For(std::string_view head);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Uses up the start of `input` and fills the start of `output`, and removes those from both.
  // False for damaged data.
  virtual bool Step(std::string_view& input, std::span<char>& output) = 0;

  // Whether the stream may end here.
  virtual bool between_frames() const = 0;

  virtual std::string_view name() const = 0;
};

}  // namespace ablate
