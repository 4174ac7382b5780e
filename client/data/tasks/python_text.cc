#include "client/data/tasks/python_text.h"

#include <utf8proc.h>

#include <algorithm>

#include "common/base/text/unicode.h"

namespace ablate::tasks {
namespace {

// Python adds the four ASCII separators to Unicode's white space.
bool IsSpace(char32_t code) { return IsWhiteSpace(code) || (code >= 0x1c && code <= 0x1f); }

// Moves the first character of `text` to the end of `result`, through `change`.
void MoveFirst(std::string_view& text, int32_t (*change)(int32_t), std::string& result) {
  if (text.empty()) return;
  const Character first = CharacterAt(text, 0);
  AppendUtf8(static_cast<char32_t>(change(static_cast<int32_t>(first.code))), result);
  text.remove_prefix(first.size);
}

}  // namespace

std::string_view StripLeft(std::string_view text) {
  while (!text.empty() && IsSpace(CharacterAt(text, 0).code)) {
    text.remove_prefix(CharacterAt(text, 0).size);
  }
  return text;
}

std::string_view StripRight(std::string_view text) {
  while (!text.empty() && IsSpace(CharacterBefore(text, text.size()).code)) {
    text = WithoutLastCharacter(text);
  }
  return text;
}

std::string_view Strip(std::string_view text) { return StripLeft(StripRight(text)); }

std::string Replace(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string Capitalize(std::string_view text) {
  std::string result;
  MoveFirst(text, utf8proc_totitle, result);
  while (!text.empty()) MoveFirst(text, utf8proc_tolower, result);
  return result;
}

std::string LowerFirst(std::string_view text) {
  std::string result;
  MoveFirst(text, utf8proc_tolower, result);
  return result.append(text);
}

std::string_view WithoutLastCharacter(std::string_view text) {
  if (!text.empty()) text.remove_suffix(CharacterBefore(text, text.size()).size);
  return text;
}

int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

int64_t CountWords(std::string_view text) {
  int64_t words = 1;
  while (!text.empty()) {
    const std::string_view rest = StripLeft(text);
    if (rest.size() < text.size()) ++words;
    text = rest.substr(rest.empty() ? 0 : CharacterAt(rest, 0).size);
  }
  return words;
}

}  // namespace ablate::tasks
