#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "client/data/reader/rows.h"
#include "common/base/text/faults.h"
#include "common/base/text/text_stream.h"

namespace ablate {

// Reads a stream sign by sign, for formats whose rows may span lines. Nothing is checked to be
// UTF-8.
class TextCursor {
 public:
  // `head` is what has been read of the stream already.
  explicit TextCursor(TextStream stream, std::string head = {})
      : stream_(std::move(stream)), block_(std::move(head)) {}

  // Nothing at the end.
  std::optional<char> Peek() {
    while (used_ == block_.size()) {
      block_.clear();
      used_ = 0;
      if (!stream_.ReadUnchecked(block_)) return std::nullopt;
    }
    return block_[used_];
  }

  // Passes the next sign if it is this one.
  bool Take(char sign) {
    if (Peek() != sign) return false;
    ++used_;
    if (sign == '\n') ++line_;
    return true;
  }

  // Appends all before the next sign that `stops`, or before the end. Throws BadFile once `text` is
  // longer than a row may be.
  template <typename Stops>
  void AppendUntil(const Stops& stops, std::string& text) {
    while (Peek()) {
      const size_t begin = used_;
      for (; used_ < block_.size() && !stops(block_[used_]); ++used_) {
        if (block_[used_] == '\n') ++line_;
      }
      text.append(block_, begin, used_ - begin);
      if (text.size() > kMaxRowBytes) throw BadFile(stream_.path(), line_, kRowTooLong);
      if (used_ < block_.size()) return;
    }
  }

  int64_t line() const { return line_; }
  const TextStream& stream() const { return stream_; }

 private:
  TextStream stream_;
  std::string block_;
  size_t used_ = 0;
  int64_t line_ = 1;
};

}  // namespace ablate
