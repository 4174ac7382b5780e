#include "common/base/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

namespace ablate {
namespace {

// Characters after Unicode 9 that combine, compose or decompose, with whole blocks for new scripts.
constexpr auto kAfterUnicode9 = std::to_array<std::pair<char32_t, char32_t>>(
    {{0x7FD, 0x7FD},     {0x897, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},
     {0xC3C, 0xC3C},     {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},
     {0x1ABF, 0x1AFF},   {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0x105C0, 0x105FF},
     {0x10D00, 0x10FFF}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x11380, 0x113FF},
     {0x1145E, 0x1145E}, {0x11800, 0x11AAF}, {0x11D00, 0x11FFF}, {0x16100, 0x1613F},
     {0x16D40, 0x16D7F}, {0x16FF0, 0x16FF1}, {0x1E030, 0x1E7FF}});

// Characters below U+0300 are in NFC and attach to nothing before them. This is U+0300's first
// byte.
constexpr uint8_t kFirstCombiningByte = 0xCC;

const utf8proc_uint8_t* Bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

bool IsAfterUnicode9(char32_t code) {
  const auto* range =
      std::ranges::lower_bound(kAfterUnicode9, code, {}, [](const auto& r) { return r.second; });
  return range != kAfterUnicode9.end() && range->first <= code;
}

int CombiningClass(int32_t code) { return utf8proc_get_property(code)->combining_class; }

void Decompose(char32_t code, std::vector<int32_t>& codes) {
  std::array<int32_t, 8> parts{};
  const auto count = utf8proc_decompose_char(static_cast<int32_t>(code), parts.data(), parts.size(),
                                             UTF8PROC_DECOMPOSE, nullptr);
  codes.insert(codes.end(), parts.begin(), parts.begin() + count);
}

// Moves `codes` to the end of `text`. utf8proc's own ordering of marks takes quadratic time.
void Compose(std::vector<int32_t>& codes, std::string& text) {
  for (auto marks = codes.begin(); marks != codes.end();) {
    const auto end = std::ranges::find(marks, codes.end(), 0, CombiningClass);
    if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, CombiningClass);
    marks = end == marks ? end + 1 : end;
  }
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes),
                                        utf8proc_option_t(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  for (const int32_t code : codes) AppendUtf8(code, text);
  codes.clear();
}

}  // namespace

size_t ValidUtf8Prefix(std::string_view bytes) {
  size_t position = 0;
  while (position < bytes.size()) {
    uint64_t eight = 0;
    if (bytes.size() - position >= sizeof eight) {
      std::memcpy(&eight, bytes.data() + position, sizeof eight);
      if ((eight & 0x8080808080808080) == 0) {
        position += sizeof eight;
        continue;
      }
    }
    int32_t code = 0;
    const std::string_view rest = bytes.substr(position);
    const auto size = utf8proc_iterate(Bytes(rest), std::ssize(rest), &code);
    if (size < 0) break;
    position += size;
  }
  return position;
}

Character CharacterAt(std::string_view text, size_t position) {
  const std::string_view rest = text.substr(position);
  int32_t code = Bytes(rest)[0];
  const size_t size = code < 0x80 ? 1 : utf8proc_iterate(Bytes(rest), std::ssize(rest), &code);
  return {static_cast<char32_t>(code), size};
}

Character CharacterBefore(std::string_view text, size_t position) {
  --position;
  while ((Bytes(text)[position] & 0xC0) == 0x80) --position;
  return CharacterAt(text, position);
}

void AppendUtf8(char32_t code, std::string& text) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

bool IsWhiteSpace(char32_t code) {
  const auto category = utf8proc_category(static_cast<int32_t>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool IsNumeric(char32_t code) {
  if (code < 0x80) return code >= '0' && code <= '9';
  const auto category = utf8proc_category(static_cast<int32_t>(code));
  return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

std::string_view ToNfc(std::string_view text, std::string& storage) {
  const auto may_change = [&](size_t at) { return Bytes(text)[at] >= kFirstCombiningByte; };
  storage.clear();
  std::vector<int32_t> codes;
  size_t done = 0;
  for (size_t position = 0; position < text.size(); ++position) {
    if (!may_change(position)) continue;
    // A stretch of such characters, and the one before that they may attach to.
    if (position > 0) position -= CharacterBefore(text, position).size;
    storage += text.substr(done, position - done);
    do {
      const Character character = CharacterAt(text, position);
      if (IsAfterUnicode9(character.code)) {
        Compose(codes, storage);
        AppendUtf8(character.code, storage);
      } else {
        Decompose(character.code, codes);
      }
      position += character.size;
    } while (position < text.size() && may_change(position));
    Compose(codes, storage);
    done = position;
  }
  if (done == 0) return text;
  return storage += text.substr(done);
}

}  // namespace ablate
