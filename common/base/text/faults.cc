#include "common/base/text/faults.h"

#include <format>

#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr size_t kMaxExcerptBytes = 200;

}  // namespace

std::string Place(const std::filesystem::path& file, int64_t row) {
  return row == 0 ? file.string() : file.string() + ":" + std::to_string(row);
}

BadRow::BadRow(const std::filesystem::path& file, int64_t row, std::string_view cause)
    : BadInput(Place(file, row).append(": ").append(cause)) {}

BadFile::BadFile(const std::filesystem::path& file, int64_t row, std::string_view cause)
    : BadInput(Place(file, row).append(": ").append(cause)) {}

std::optional<TextFault> FindTextFault(std::string_view text) {
  const size_t valid = ValidUtf8Prefix(text);
  const size_t nul = text.find('\0');
  if (nul < valid) {
    return TextFault{nul,
                     "a NUL byte: this is a binary file, or UTF-16 without a byte-order mark; "
                     "leave it out, or save it as UTF-8"};
  }
  if (valid == text.size()) return std::nullopt;
  const std::string_view remedy =
      nul == std::string_view::npos
          ? "convert the file, for example with `iconv -f cp1252 -t utf-8`"
          : "this looks like a binary file, so leave it out";
  return TextFault{valid, std::format("byte 0x{:02X} is not valid UTF-8; {}",
                                      static_cast<uint8_t>(text[valid]), remedy)};
}

std::string Shorten(std::string_view text) {
  const size_t kept = ValidUtf8Prefix(text.substr(0, kMaxExcerptBytes));
  return std::string(text.substr(0, kept)) + (text.size() > kMaxExcerptBytes ? "..." : "");
}

std::string MissingField(const std::string& field, std::string_view names) {
  return "no field \"" + field + "\"; set `field` to the one with the text (this row has " +
         (names.empty() ? "none" : Shorten(names)) + ")";
}

}  // namespace ablate
