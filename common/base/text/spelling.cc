#include "common/base/text/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <format>
#include <numeric>
#include <utility>

#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr size_t kMaxQuotedBytes = 100;

// Edits from one text to the other, where swapping two neighbours is one edit.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> before_last(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::vector<size_t> row(b.size() + 1, i);
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t change = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
    before_last = std::exchange(last, std::move(row));
  }
  return last.back();
}

// Removes the first character, or else returns nothing and removes a byte that starts none.
std::optional<int32_t> TakeCharacter(std::string_view& text) {
  if (ValidUtf8Prefix(text.substr(0, kLongestCharacter)) == 0) {
    text.remove_prefix(1);
    return std::nullopt;
  }
  const Character character = CharacterAt(text, 0);
  text.remove_prefix(character.size);
  return static_cast<int32_t>(character.code);
}

bool IsInvisible(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         (category == UTF8PROC_CATEGORY_ZS && character != ' ');
}

}  // namespace

std::string Fold(std::string_view name) {
  std::string folded;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto c = static_cast<unsigned char>(name[i]);
    const bool is_decimal_point =
        c == '.' && i + 1 < name.size() && std::isdigit(static_cast<unsigned char>(name[i + 1]));
    if (std::isalnum(c) || c == '%' || is_decimal_point) {
      folded += static_cast<char>(std::tolower(c));
    }
  }
  return folded;
}

std::optional<std::string> Nearest(std::string_view typed, const std::vector<std::string>& names) {
  const std::string wanted = Fold(typed.substr(0, kMaxQuotedBytes));
  std::optional<std::string> nearest;
  size_t least = SIZE_MAX;
  for (const std::string& name : names) {
    const std::string folded = Fold(name);
    const size_t distance = EditDistance(wanted, folded);
    // One name inside the other, as in "num_layers", is close whatever the distance.
    const bool nested = std::min(wanted.size(), folded.size()) >= 3 &&
                        (wanted.find(folded) != std::string::npos || folded.starts_with(wanted));
    if ((nested || distance <= (folded.size() + 2) / 3) && distance < least) {
      nearest = name;
      least = distance;
    }
  }
  return nearest;
}

std::string UnknownName(std::string_view what, std::string_view typed,
                        const std::optional<std::string>& suggestion,
                        const std::vector<std::string>& choices) {
  return std::format("unknown {} {}; {} choices are {}", what, Quote(typed),
                     suggestion ? std::format("did you mean '{}'? The", *suggestion) : "the",
                     Join(choices));
}

bool IsPrintable(std::string_view text) {
  while (!text.empty()) {
    const std::optional<int32_t> character = TakeCharacter(text);
    if (!character || utf8proc_category(*character) == UTF8PROC_CATEGORY_CC) return false;
  }
  return true;
}

std::string Escape(std::string_view text) {
  std::string escaped;
  while (!text.empty() && escaped.size() < kMaxQuotedBytes) {
    const std::string_view before = text;
    const std::optional<int32_t> character = TakeCharacter(text);
    if (!character) {
      escaped += std::format("\\x{:02x}", static_cast<unsigned char>(before.front()));
    } else if (IsInvisible(*character)) {
      escaped += std::format("\\u{:04x}", *character);
    } else {
      escaped += before.substr(0, before.size() - text.size());
    }
  }
  return text.empty() ? escaped : escaped + "...";
}

std::string Quote(std::string_view text) { return std::format("'{}'", Escape(text)); }

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string WithCommas(int64_t number) {
  std::string text = std::to_string(number);
  const int64_t sign = number < 0 ? 1 : 0;
  for (int64_t at = std::ssize(text) - 3; at > sign; at -= 3) text.insert(at, 1, ',');
  return text;
}

}  // namespace ablate
