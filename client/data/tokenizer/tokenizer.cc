#include "client/data/tokenizer/tokenizer.h"

#include <algorithm>
#include <utility>

#include "client/data/tokenizer/byte_alphabet.h"
#include "common/base/error.h"

namespace ablate {
namespace {

// As they are looked for in a text.
std::vector<AddedToken> NormalizedTokens(const Tokenizer::Parts& parts) {
  std::vector<AddedToken> tokens = parts.added_tokens;
  for (AddedToken& token : tokens) {
    if (!token.normalized) continue;
    std::string storage;
    token.content = std::string(parts.normalizer.Apply(token.content, false, storage));
  }
  return tokens;
}

std::string WithoutSpaceMarks(std::string token) {
  for (size_t mark = 0; (mark = token.find(kSpaceMarkText, mark)) != std::string::npos;) {
    token.replace(mark, kSpaceMarkText.size(), " ");
  }
  return token;
}

}  // namespace

Tokenizer::Tokenizer(Parts parts)
    : parts_(std::move(parts)),
      cuts_(parts_.normalizer, parts_.pre_tokenizer, NormalizedTokens(parts_)) {
  for (const auto& [token, id] : parts_.ids) vocabulary_ = std::max(vocabulary_, int64_t{id} + 1);
  for (AddedToken& token : NormalizedTokens(parts_)) {
    AddedTokenMatcher& matcher = token.normalized ? normalized_tokens_ : raw_tokens_;
    matcher.Add(std::move(token));
  }
}

std::optional<int32_t> Tokenizer::IdOf(const std::string& token) const {
  const auto found = parts_.ids.find(token);
  if (found == parts_.ids.end()) return std::nullopt;
  return found->second;
}

std::vector<std::string> Tokenizer::BytesById() const {
  std::vector<std::string> bytes(vocabulary_);
  if (!parts_.model.of_characters) {
    for (const auto& [token, id] : parts_.ids) bytes[id] = BytesOfToken(token).value_or(token);
    for (const AddedToken& token : parts_.added_tokens) bytes[token.id] = token.content;
    return bytes;
  }
  for (const auto& [token, id] : parts_.ids) bytes[id] = WithoutSpaceMarks(token);
  for (size_t byte = 0; byte < parts_.model.byte_ids.size(); ++byte) {
    const int32_t id = parts_.model.byte_ids[byte];
    if (id != BpeModel::kNoId) bytes[id].assign(1, static_cast<char>(byte));
  }
  return bytes;
}

bool Tokenizer::AddsLeadingSpace() const {
  return parts_.model.of_characters &&
         (!parts_.normalizer.prefix.empty() ||
          parts_.pre_tokenizer.prefix != PreTokenizer::Prefix::kNever);
}

void Tokenizer::Split(std::string_view text, const TextSink& on_word, const IdSink& on_token,
                      bool continues) const {
  std::string storage;
  const TextSink normalize = [&](std::string_view raw) {
    const Beginning beginning =
        BeginningOf(raw, text, continues ? Beginning::kNothing : Beginning::kText);
    const std::string_view normalized =
        parts_.normalizer.Apply(raw, beginning == Beginning::kNothing, storage);
    const TextSink split_words = [&](std::string_view stretch) {
      parts_.pre_tokenizer.Split(stretch, BeginningOf(stretch, normalized, beginning), on_word);
    };
    normalized_tokens_.Split(normalized, split_words, on_token);
  };
  raw_tokens_.Split(text, normalize, on_token);
}

size_t Tokenizer::LastCut(std::string_view text, size_t from) const {
  return cuts_.Last(text, from, parts_.model);
}

void Encoder::Encode(std::string_view text, std::vector<int32_t>& ids, bool continues) {
  const size_t before = ids.size();
  try {
    tokenizer_.Split(
        text, [&](std::string_view word) { words_.Encode(word, ids); },
        [&](int32_t id) { ids.push_back(id); }, continues);
  } catch (const BadInput&) {
    ids.resize(before);
    throw;
  }
}

}  // namespace ablate
