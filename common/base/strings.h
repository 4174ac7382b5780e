#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// What the standard library lacks for text. Letters and white space are those of ASCII.
namespace ablate {

std::string LowerCase(std::string text);

// Without white space at either end.
std::string_view Trim(std::string_view text);

// The last line that is not blank. A lone CR ends a line too, as it does on a terminal.
std::string_view LastLine(std::string_view text);

// Whether the text is exactly so many hexadecimal digits, in lower case.
bool IsHex(std::string_view text, size_t digits);

// How many of the last bytes belong to a character of UTF-8 that is cut off.
size_t UnfinishedTail(std::string_view bytes);

// Nothing unless all of the text is a number that the type can hold.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace ablate
