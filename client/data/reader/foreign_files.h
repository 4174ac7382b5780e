#pragma once

#include <cstring>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// Telling a file of bare ids from all else that could be read as one.
namespace ablate {

// Zero beyond the end.
template <typename Number>
Number NumberAt(std::string_view bytes, size_t offset) {
  Number number = 0;
  if (offset <= bytes.size() && sizeof number <= bytes.size() - offset) {
    std::memcpy(&number, bytes.data() + offset, sizeof number);
  }
  return number;
}

// What the file is and what to do about it, if it is known to be no token file.
std::optional<std::string> ForeignFormatOf(const std::filesystem::path& path,
                                           std::string_view bytes);

// The same for a file without a known header, whose content does not look like ids of `bits` bits.
// 0 stands for 16 that the user has not asked for.
std::optional<std::string> OtherContentOf(std::string_view bytes, int bits);

}  // namespace ablate
