#include "client/data/tokenizer/added_tokens.h"

#include <algorithm>

#include "common/base/text/unicode.h"

namespace ablate {
namespace {

bool IsWordCharacter(Character character) {
  static const Pattern word =
      Pattern::FromRegex(R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}])");
  std::string text;
  AppendUtf8(character.code, text);
  return word.Find(text, 0).has_value();
}

bool TouchesWord(std::string_view text, Match match) {
  return (match.begin > 0 && IsWordCharacter(CharacterBefore(text, match.begin))) ||
         (match.end < text.size() && IsWordCharacter(CharacterAt(text, match.end)));
}

// Widens a match over the white space that the token swallows, but not back beyond `done`.
Match WithWhiteSpace(const AddedToken& token, std::string_view text, Match match, size_t done) {
  if (token.lstrip) {
    match.begin = std::max(match.begin, done);
    while (match.begin > done && IsWhiteSpace(CharacterBefore(text, match.begin).code)) {
      match.begin -= CharacterBefore(text, match.begin).size;
    }
  }
  if (token.rstrip) {
    match.end = std::max(match.end, done);
    while (match.end < text.size() && IsWhiteSpace(CharacterAt(text, match.end).code)) {
      match.end += CharacterAt(text, match.end).size;
    }
  }
  return match;
}

}  // namespace

int32_t AddedTokenMatcher::Node::Child(char byte) const {
  for (const auto& [label, child] : children) {
    if (label == byte) return child;
  }
  return 0;
}

void AddedTokenMatcher::Add(AddedToken token) {
  starts_token_[static_cast<uint8_t>(token.content[0])] = true;
  int32_t node = 0;
  for (const char byte : token.content) {
    if (nodes_[node].Child(byte) == 0) {
      nodes_[node].children.emplace_back(byte, static_cast<int32_t>(nodes_.size()));
      nodes_.emplace_back();
    }
    node = nodes_[node].Child(byte);
  }
  nodes_[node].token = std::move(token);
}

const AddedToken* AddedTokenMatcher::LongestAt(std::string_view text) const {
  const AddedToken* longest = nullptr;
  int32_t node = 0;
  for (const char byte : text) {
    node = nodes_[node].Child(byte);
    if (node == 0) break;
    if (nodes_[node].token) longest = &*nodes_[node].token;
  }
  return longest;
}

void AddedTokenMatcher::Split(std::string_view text, const TextSink& on_text,
                              const IdSink& on_token) const {
  size_t done = 0;
  for (size_t position = 0; position < text.size();) {
    const bool may_start = starts_token_[static_cast<uint8_t>(text[position])];
    const AddedToken* token = may_start ? LongestAt(text.substr(position)) : nullptr;
    if (token == nullptr) {
      ++position;
      continue;
    }
    Match match{position, position + token->content.size()};
    // As in the `tokenizers` library, the search goes on from here whatever the flags do.
    position = match.end;
    if (token->single_word && TouchesWord(text, match)) continue;
    match = WithWhiteSpace(*token, text, match, done);
    if (done < match.begin) on_text(text.substr(done, match.begin - done));
    if (match.begin < match.end) on_token(token->id);
    done = match.end;
  }
  if (done < text.size()) on_text(text.substr(done));
}

}  // namespace ablate
