#include "client/data/reader/json_lines.h"

#include <algorithm>
#include <utility>

#include "common/base/text/faults.h"

namespace ablate {
namespace {

constexpr size_t kUsedBytesKept = size_t{1} << 18;

}  // namespace

std::string_view SkipBlanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

LineReader::LineReader(TextStream stream, std::string head)
    : stream_(std::move(stream)), buffer_(std::move(head)) {}

size_t LineReader::EndOfLine() {
  size_t searched = start_;
  do {
    const size_t end = buffer_.find('\n', searched);
    if (end != std::string::npos) return end;
    searched = buffer_.size();
  } while (searched - start_ <= kMaxRowBytes && stream_.ReadUnchecked(buffer_));
  return buffer_.size();
}

std::optional<Row> LineReader::Next() {
  while (true) {
    if (start_ >= kUsedBytesKept) buffer_.erase(0, std::exchange(start_, 0));
    const size_t end = EndOfLine();
    if (start_ == buffer_.size()) return std::nullopt;
    const std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
    const bool ended = end < buffer_.size();
    const int64_t number = ended ? line_++ : line_;
    start_ = ended ? end + 1 : end;
    if (std::exchange(in_long_line_, !ended && line.size() > kMaxRowBytes)) continue;
    if (line.size() > kMaxRowBytes) throw BadRow(stream_.path(), number, kRowTooLong);
    if (!SkipBlanks(line).empty()) return Row{std::string(line), number};
  }
}

}  // namespace ablate
