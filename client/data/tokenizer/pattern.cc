#include "client/data/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <format>
#include <string>

#include "common/base/error.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

PCRE2_SPTR Bytes(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string MessageOf(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

[[noreturn]] void Refuse(std::string_view syntax) {
  throw BadInput(std::format("{} in a Split pattern is not supported",
                             syntax.substr(0, ValidUtf8Prefix(syntax))));
}

// The escape that `rest` starts with.
std::string_view TakeEscape(std::string_view rest) {
  if (rest.size() < 2) Refuse("a last backslash");
  const char letter = rest[1];
  if (std::string_view("pPx").find(letter) != std::string_view::npos && rest.substr(2, 1) == "{") {
    const std::string_view escape = rest.substr(0, std::min(rest.find('}'), rest.size()) + 1);
    // The engines agree on general categories such as \p{Lu}, but not on scripts.
    const bool category = escape.size() <= std::string_view("\\p{Lu}").size();
    if (letter == 'x' || category || escape == "\\p{Alphabetic}") return escape;
    Refuse(escape);
  }
  const bool shared = std::string_view("sSdDrntf").find(letter) != std::string_view::npos;
  if (!shared && std::isalnum(static_cast<unsigned char>(letter)) != 0) Refuse(rest.substr(0, 2));
  return rest.substr(0, 2);
}

void CheckOutsideClass(std::string_view rest) {
  constexpr auto kGroups =
      std::to_array<std::string_view>({"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"});
  const auto opens = [&](std::string_view group) { return rest.starts_with(group); };
  if ((opens("(?") || opens("(*")) && std::ranges::none_of(kGroups, opens)) {
    Refuse(rest.substr(0, 3));
  }
  // A repeat of a repeat to Oniguruma; possessive or lazy to PCRE2.
  if (opens("}+") || opens("}?")) Refuse(std::format("{{n{}", rest.substr(0, 2)));
  if (opens("[]") || opens("[^]")) Refuse("an unescaped ] in a class");
}

std::string TranslateRegex(std::string_view rest) {
  std::string result;
  bool in_class = false;
  while (!rest.empty()) {
    const std::string_view item = rest[0] == '\\' ? TakeEscape(rest) : rest.substr(0, 1);
    if (!in_class) {
      CheckOutsideClass(rest);
    } else if (item == "[" || rest.starts_with("&&")) {
      Refuse("a class within a class");
    }
    if (item == "[" || item == "]") in_class = item == "[";
    // PCRE2's own \s takes in U+180E too.
    if (item == "\\s") {
      result += "\\p{White_Space}";
    } else if (item == "\\S") {
      result += "\\P{White_Space}";
    } else {
      result += item;
    }
    rest.remove_prefix(item.size());
  }
  return result;
}

}  // namespace

Pattern Pattern::FromRegex(std::string_view regex) {
  return {TranslateRegex(regex), PCRE2_UCP | PCRE2_MULTILINE};
}

Pattern Pattern::FromLiteral(std::string_view literal) { return {literal, PCRE2_LITERAL}; }

Pattern::Pattern(std::string_view source, unsigned options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(
      pcre2_compile(Bytes(source), source.size(), options | PCRE2_UTF, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code_) throw BadInput("a Split pattern is not valid: " + MessageOf(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) Refuse("a match of no characters");
  // Where this fails, Find interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::optional<Match> Pattern::Find(std::string_view text, size_t from) const {
  thread_local const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  int result = pcre2_jit_match(code_.get(), Bytes(text), text.size(), from, 0, data.get(), nullptr);
  if (result == PCRE2_ERROR_JIT_BADOPTION || result == PCRE2_ERROR_JIT_STACKLIMIT) {
    result = pcre2_match(code_.get(), Bytes(text), text.size(), from,
                         PCRE2_NO_JIT | PCRE2_NO_UTF_CHECK, data.get(), nullptr);
  }
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (result < 0) {
    throw BadInput("the tokenizer's Split pattern is too costly for this text: " +
                   MessageOf(result));
  }
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data.get());
  return Match{offsets[0], offsets[1]};
}

}  // namespace ablate
