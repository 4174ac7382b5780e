#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// But for ValidUtf8Prefix, these take valid UTF-8 and positions between characters.
namespace ablate {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr size_t kLongestCharacter = 4;  // In bytes.

// The length of the longest start of `bytes` that is whole, valid UTF-8.
size_t ValidUtf8Prefix(std::string_view bytes);

struct Character {
  char32_t code;
  size_t size;  // In bytes.
};

Character CharacterAt(std::string_view text, size_t position);
Character CharacterBefore(std::string_view text, size_t position);
void AppendUtf8(char32_t code, std::string& text);

bool IsWhiteSpace(char32_t code);
bool IsNumeric(char32_t code);

// Normalization form C as of Unicode 9, whose tables the `tokenizers` library uses. The result
// points into `text` or into `storage`.
std::string_view ToNfc(std::string_view text, std::string& storage);

}  // namespace ablate
