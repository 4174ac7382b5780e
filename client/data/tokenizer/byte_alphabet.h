#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// A byte-level vocabulary spells each byte as a visible character: a space is "Ġ".
namespace ablate {

char32_t SpellByte(uint8_t byte);
std::string SpellBytes(std::string_view bytes);

// Nothing if the token has a character that spells no byte.
std::optional<std::string> BytesOfToken(std::string_view token);

}  // namespace ablate
