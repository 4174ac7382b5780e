#include "client/render/secrets.h"

#include <algorithm>
#include <array>
#include <format>
#include <vector>

#include "common/base/strings.h"

namespace ablate {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kLettersAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view kOfCredential = "abcdefghijklmnopqrstuvwxyz0123456789_-+/.";
constexpr std::array kTokenPrefixes = {"hf_",  "sk-",         "ghp_",     "gho_",  "ghs_",
                                       "ghu_", "github_pat_", "glpat-",   "xoxb-", "xoxp-",
                                       "akia", "aiza",        "wandb_v1_"};
// In a mixer, a token and a key are mostly something else, so they hide only what is random.
constexpr std::array kHints = {"token", "key", "secret", "password", "bearer", "authorization"};
constexpr std::array kSureNames = {"password",          "passwd",     "secret",  "secret_key",
                                   "secret_access_key", "api_key",    "apikey",  "api_token",
                                   "access_token",      "auth_token", "hf_token"};

// Which characters of a text to hide. It searches a copy in lower case.
class SecretFinder {
 public:
  explicit SecretFinder(std::string_view text)
      : text_(LowerCase(std::string(text))), hidden_(text.size()) {
    FindPrivateKeys();
    for (size_t start = 0, end = 0; start < text_.size(); start = end + 1) {
      end = std::min(text_.find('\n', start), text_.size());
      const std::string_view line = std::string_view(text_).substr(start, end - start);
      FindInUrls(line);
      FindRandomWords(line);
      FindAssigned(line);
    }
  }

  bool IsHidden(size_t index) const { return hidden_[index]; }

 private:
  void Hide(std::string_view part) {
    std::fill_n(hidden_.begin() + (part.data() - text_.data()), part.size(), true);
  }

  // The stretches that have only these characters.
  static std::vector<std::string_view> Words(std::string_view text, std::string_view characters) {
    std::vector<std::string_view> words;
    for (size_t start = text.find_first_of(characters); start != kNowhere;) {
      const size_t end = text.find_first_not_of(characters, start);
      words.push_back(text.substr(start, end - start));
      start = text.find_first_of(characters, end);
    }
    return words;
  }

  // The names in code break into short parts.
  static bool HasLongPart(std::string_view word, bool with_digit) {
    return std::ranges::any_of(Words(word, kLettersAndDigits), [&](std::string_view part) {
      return part.size() >= 16 && part.find_first_of(kLetters) != kNowhere &&
             (!with_digit || part.find_first_not_of(kLetters) != kNowhere);
    });
  }

  void FindPrivateKeys() {
    constexpr std::string_view kMark = "private key-----";
    for (size_t start = text_.find(kMark); start != kNowhere;) {
      start += kMark.size();
      const size_t end = text_.find("-----end", start);
      Hide(std::string_view(text_).substr(start, end - start));
      const size_t closing = text_.find(kMark, end);
      start = closing == kNowhere ? kNowhere : text_.find(kMark, closing + 1);
    }
  }

  void FindInUrls(std::string_view line) {
    for (size_t at = line.find("://"); at != kNowhere; at = line.find("://", at + 1)) {
      const std::string_view rest = line.substr(at + 3);
      const std::string_view host = rest.substr(0, rest.find_first_of("/ \t\"'"));
      if (const size_t end = host.rfind('@'); end != kNowhere) Hide(host.substr(0, end));
    }
  }

  // A formatter may put a long value on the line after its name.
  void FindRandomWords(std::string_view line) {
    const bool has_hint = std::ranges::any_of(Words(line, kLetters), [](std::string_view word) {
      return std::ranges::any_of(kHints, [&](const char* hint) { return word.ends_with(hint); });
    });
    for (const std::string_view word : Words(line, kOfCredential)) {
      const bool has_prefix = std::ranges::any_of(
          kTokenPrefixes, [&](const char* prefix) { return word.starts_with(prefix); });
      if ((has_prefix || has_hint || follows_hint_) && HasLongPart(word, !has_prefix)) Hide(word);
    }
    follows_hint_ = has_hint && std::string_view("(\\:").find(Trim(line).back()) != kNowhere;
  }

  // As in `password = "x"`, `env["DB_PASSWORD"] = 'x'`, `secret: str = "x"` and YAML's `secret: x`.
  void FindAssigned(std::string_view line) {
    for (const std::string_view name : kSureNames) {
      for (size_t at = line.find(name); at != kNowhere; at = line.find(name, at + 1)) {
        std::string_view rest = line.substr(at + name.size());
        rest.remove_prefix(std::min(rest.find_first_not_of("\"'] "), rest.size()));
        if (rest.starts_with(": str =")) rest.remove_prefix(6);
        if (rest.starts_with('=') || rest.starts_with(':')) HideValue(rest);
      }
    }
  }

  // `rest` starts with the sign that assigns.
  void HideValue(std::string_view rest) {
    const std::string_view value = Trim(rest.substr(1));
    if (value.starts_with('"') || value.starts_with('\'')) {
      const size_t start = std::min(value.find_first_not_of(value[0]), value.size());
      size_t end = start;
      while (end < value.size() && value[end] != value[0]) end += value[end] == '\\' ? 2 : 1;
      if (start != 2) Hide(value.substr(start, end - start));  // Two quotes are an empty text.
    } else if (rest[0] == ':' && !value.empty()) {
      const std::string_view plain = value.substr(0, value.find_first_of(",})"));
      if (plain != "str") Hide(plain);
    }
  }

  std::string text_;
  std::vector<bool> hidden_;
  bool follows_hint_ = false;
};

}  // namespace

std::string WithoutSecrets(std::string_view text) {
  const SecretFinder finder(text);
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!finder.IsHidden(i)) {
      shown += text[i];
    } else if (i == 0 || !finder.IsHidden(i - 1)) {
      shown += kHiddenSecret;
    }
  }
  return shown;
}

Json OptionWithoutSecret(std::string_view name, const Json& value) {
  if (!value.is_string() && !value.is_structured()) return value;
  const std::string line = std::format("{}: {}", name, DumpJson(value));
  return WithoutSecrets(line) == line ? value : Json(kHiddenSecret);
}

}  // namespace ablate
