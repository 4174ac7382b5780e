#include "client/data/tasks/cleaning.h"

#include <initializer_list>
#include <utility>

#include "client/data/tasks/python_text.h"

namespace ablate::tasks {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

using Replacements = std::initializer_list<std::pair<std::string_view, std::string_view>>;

void ReplaceInTurn(std::string& text, Replacements replacements) {
  for (const auto& [from, to] : replacements) text = Replace(text, from, to);
}

// Each span from [ to the nearest ] on its line.
std::string WithoutTags(std::string_view text) {
  std::string result;
  for (size_t open = text.find('['); open != kNotFound; open = text.find('[')) {
    const size_t end = text.find_first_of("]\n", open);
    if (end == kNotFound) break;
    result += text.substr(0, text[end] == ']' ? open : end + 1);
    text.remove_prefix(end + 1);
  }
  return result.append(text);
}

// Strips what lies between each opener and the next closer.
std::string Tighten(std::string_view text, char opener, char closer) {
  std::string result;
  for (size_t open = text.find(opener); open != kNotFound; open = text.find(opener)) {
    const size_t close = text.find(closer, open + 1);
    if (close == kNotFound) break;
    result += text.substr(0, open + 1);
    result += Strip(text.substr(open + 1, close - open - 1));
    result += closer;
    text.remove_prefix(close + 1);
  }
  return result.append(text);
}

// /' 7/ becomes the text of the harness's own pattern, whatever the digit.
std::string MaskQuotedDigits(std::string_view text) {
  constexpr std::string_view kStart = "/' ";
  std::string result;
  for (size_t at = text.find(kStart); at != kNotFound; at = text.find(kStart)) {
    result += text.substr(0, at);
    text.remove_prefix(at + kStart.size());
    const bool matches = text.size() >= 2 && text[0] >= '0' && text[0] <= '9' && text[1] == '/';
    result += matches ? "/'[0-9]/" : kStart;
    if (matches) text.remove_prefix(2);
  }
  return result.append(text);
}

}  // namespace

std::string CleanHellaSwag(std::string_view text) {
  return Replace(WithoutTags(Replace(Strip(text), " [title]", ". ")), "  ", " ");
}

std::string DetokenizeWikiText(std::string_view page) {
  std::string text = MaskQuotedDigits(Replace(page, "s '", "s'"));
  ReplaceInTurn(text, {{" @-@ ", "-"}, {" @,@ ", ","}, {" @.@ ", "."}});
  for (const char mark : std::string_view(":;.!?,")) {
    text = Replace(text, std::string{' ', mark, ' '}, std::string{mark, ' '});
  }
  for (const std::string_view pair : {"()", "[]", "{}", "\"\"", "''"}) {
    text = Tighten(text, pair[0], pair[1]);
  }
  ReplaceInTurn(text, {{"= = = =", "===="}, {"= = =", "==="}, {"= =", "=="}});
  ReplaceInTurn(text, {{" ° ", "°"}, {" \n", "\n"}, {"\n ", "\n"}, {" N ", " 1 "}, {" 's", "'s"}});
  return text;
}

}  // namespace ablate::tasks
