#include "client/data/tokenizer/byte_alphabet.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "common/base/text/unicode.h"

namespace ablate {
namespace {

// Visible Latin-1 characters spell themselves, and the other bytes count up from U+0100.
constexpr std::array<char32_t, 256> kAlphabet = [] {
  std::array<char32_t, 256> alphabet{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < alphabet.size(); ++byte) {
    const bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    alphabet[byte] = visible ? byte : next++;
  }
  return alphabet;
}();

}  // namespace

char32_t SpellByte(uint8_t byte) { return kAlphabet[byte]; }

std::string SpellBytes(std::string_view bytes) {
  std::string token;
  for (const char byte : bytes) AppendUtf8(kAlphabet[static_cast<uint8_t>(byte)], token);
  return token;
}

std::optional<std::string> BytesOfToken(std::string_view token) {
  std::string bytes;
  while (!token.empty()) {
    const Character character = CharacterAt(token, 0);
    const auto* letter = std::ranges::find(kAlphabet, character.code);
    if (letter == kAlphabet.end()) return std::nullopt;
    bytes += static_cast<char>(letter - kAlphabet.begin());
    token.remove_prefix(character.size);
  }
  return bytes;
}

}  // namespace ablate
