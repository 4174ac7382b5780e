#include "common/base/strings.h"

#include <algorithm>
#include <bit>
#include <cctype>

namespace ablate {

std::string LowerCase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view LastLine(std::string_view text) {
  text = Trim(text);
  return text.substr(text.find_last_of("\r\n") + 1);
}

bool IsHex(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

size_t UnfinishedTail(std::string_view bytes) {
  for (size_t tail = 1; tail <= std::min<size_t>(3, bytes.size()); ++tail) {
    // A character's first byte starts with as many ones as it has bytes; the others with one.
    const size_t length = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - tail]));
    if (length != 1) return length > tail && length <= 4 ? tail : 0;
  }
  return 0;
}

}  // namespace ablate
