#include "server/store/text.h"

#include <utf8proc.h>

#include <algorithm>

namespace ablate::server {
namespace {

// Replaces the bytes of invalid sequences by '?', and those of unwanted characters by `filler`.
std::string Filtered(std::string_view bytes, bool (*unwanted)(utf8proc_int32_t), char filler) {
  std::string text(bytes);
  for (size_t at = 0; at < text.size();) {
    utf8proc_int32_t character = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&text[at]),
                         static_cast<utf8proc_ssize_t>(text.size() - at), &character);
    if (length <= 0) {
      text[at++] = '?';
      continue;
    }
    if (unwanted(character)) std::fill_n(&text[at], length, filler);
    at += length;
  }
  return text;
}

}  // namespace

std::string ValidUtf8(std::string_view bytes) {
  return Filtered(bytes, [](utf8proc_int32_t character) { return character == 0; }, '?');
}

std::string Abridged(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return ValidUtf8(text);
  const size_t half = max_bytes / 2;
  return ValidUtf8(text.substr(0, half)) + " [...] " + ValidUtf8(text.substr(text.size() - half));
}

std::string OneLine(std::string_view text) {
  const auto is_control = [](utf8proc_int32_t character) {
    return utf8proc_category(character) == UTF8PROC_CATEGORY_CC;
  };
  return Filtered(text, is_control, ' ');
}

std::string LastLines(std::string_view text, int max_lines, size_t max_bytes) {
  text.remove_prefix(text.size() - std::min(text.size(), max_bytes));
  std::string lines;
  while (!text.empty() && max_lines > 0) {
    const size_t start = text.rfind('\n') + 1;  // 0 if there is none.
    std::string line = OneLine(text.substr(start));
    text = text.substr(0, start == 0 ? 0 : start - 1);
    line.erase(line.find_last_not_of(' ') + 1);
    if (line.empty()) continue;
    if (!lines.empty()) line += '\n';
    lines.insert(0, line);
    --max_lines;
  }
  return lines;
}

}  // namespace ablate::server
