#include "client/data/tokenizer/cuts.h"

#include <algorithm>
#include <string>

#include "client/data/tokenizer/pattern.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr char32_t kAnyCharacter = 0x110000;

enum class CharacterClass { kLetter, kNumber, kOther };

char32_t Marked(char32_t code) { return code == ' ' ? kSpaceMark : code; }

// Whether the normalizer has marked spaces yet makes no difference to it.
uint64_t BoundPair(char32_t left, char32_t right) {
  return PairKey(static_cast<int32_t>(Marked(left)), static_cast<int32_t>(Marked(right)));
}

std::string Utf8Of(char32_t code) {
  std::string text;
  AppendUtf8(code, text);
  return text;
}

// By the tables of the engine that matches the patterns.
CharacterClass ClassOf(char32_t code) {
  if (code < 0x80) {
    if ((code | 0x20) >= 'a' && (code | 0x20) <= 'z') return CharacterClass::kLetter;
    return IsNumeric(code) ? CharacterClass::kNumber : CharacterClass::kOther;
  }
  static const Pattern letter = Pattern::FromRegex(R"(\p{L})");
  static const Pattern number = Pattern::FromRegex(R"(\p{N})");
  const std::string text = Utf8Of(code);
  if (letter.Find(text, 0)) return CharacterClass::kLetter;
  return number.Find(text, 0) ? CharacterClass::kNumber : CharacterClass::kOther;
}

// Whether NFC leaves a character as it is, whatever comes before it.
bool IsStableUnderNfc(char32_t code) {
  if (code < 0x300) return true;
  static const Pattern attaches = Pattern::FromRegex(R"([\p{M}\x{1160}-\x{11FF}])");
  const std::string text = Utf8Of(code);
  std::string storage;
  return !attaches.Find(text, 0) && ToNfc(text, storage) == text;
}

// A mark after the right neighbour would change that one.
bool NfcKeepsNeighbours(std::string_view text, size_t position) {
  const Character right = CharacterAt(text, position);
  return position + right.size < text.size() &&
         IsStableUnderNfc(CharacterBefore(text, position).code) && IsStableUnderNfc(right.code) &&
         IsStableUnderNfc(CharacterAt(text, position + right.size).code);
}

}  // namespace

CutFinder::CutFinder(const Normalizer& normalizer, const PreTokenizer& pre_tokenizer,
                     std::span<const AddedToken> added_tokens)
    : nfc_(normalizer.nfc),
      normalizer_marks_spaces_(normalizer.marks_spaces),
      metaspace_(pre_tokenizer.metaspace),
      splits_at_marks_(pre_tokenizer.metaspace && pre_tokenizer.splits),
      prefixes_pieces_of_rules_(pre_tokenizer.prefix == PreTokenizer::Prefix::kAlways &&
                                !pre_tokenizer.rules.empty()) {
  if (pre_tokenizer.splits && !metaspace_) patterns_ = Patterns::kByteLevel;
  for (const SplitRule& rule : pre_tokenizer.rules) {
    if (!rule.pattern) continue;
    const bool known = rule.is_known && !prefixes_pieces_of_rules_;
    patterns_ = std::max(patterns_, known ? Patterns::kKnown : Patterns::kUnknown);
  }

  const bool prefixes_after_tokens =
      !normalizer.prefix.empty() || pre_tokenizer.prefix == PreTokenizer::Prefix::kAlways;
  for (const AddedToken& token : added_tokens) {
    Character last = CharacterAt(token.content, 0);
    if (token.single_word) bound_.insert(BoundPair(kAnyCharacter, last.code));
    for (size_t position = last.size; position < token.content.size(); position += last.size) {
      const char32_t before = last.code;
      last = CharacterAt(token.content, position);
      bound_.insert(BoundPair(before, last.code));
    }
    if (token.single_word || token.rstrip || prefixes_after_tokens) {
      bound_.insert(BoundPair(last.code, kAnyCharacter));
    }
  }
}

size_t CutFinder::Last(std::string_view text, size_t from, const BpeModel& model) const {
  if (patterns_ == Patterns::kUnknown || text.empty()) return 0;
  // The last character may be incomplete.
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  size_t end = text.size() - 1;
  while (end > 0 && continues_character(text[end])) --end;
  text = text.substr(0, end);

  for (size_t position = end; position-- > std::max<size_t>(from, 1);) {
    if (continues_character(text[position]) || !KeepsWords(text, position, model)) continue;
    if (KeepsAddedTokens(CharacterBefore(text, position).code, CharacterAt(text, position).code) &&
        (!nfc_ || NfcKeepsNeighbours(text, position))) {
      return position;
    }
  }
  return 0;
}

bool CutFinder::KeepsWords(std::string_view text, size_t position, const BpeModel& model) const {
  const auto [left, left_size] = CharacterBefore(text, position);
  char32_t right = CharacterAt(text, position).code;
  if (normalizer_marks_spaces_) right = Marked(right);
  // Where a run of white space is cut depends on its end, and added tokens swallow it.
  if (IsWhiteSpace(left)) return false;
  if (prefixes_pieces_of_rules_ && (IsNumeric(left) || IsNumeric(right))) return false;

  if (patterns_ != Patterns::kNone) {
    if (right == ' ' || (patterns_ == Patterns::kByteLevel && IsWhiteSpace(right))) return true;
    const CharacterClass kind = ClassOf(left);
    if (kind == CharacterClass::kOther) return false;
    if (kind != ClassOf(right)) return true;
    // The rest of a run of letters is matched as one, unless it starts as in "we'll".
    if (kind == CharacterClass::kNumber || text.substr(0, position - left_size).ends_with('\'')) {
      return false;
    }
  }
  if (metaspace_) right = Marked(right);
  return (splits_at_marks_ && right == kSpaceMark) || model.Separates(left, right);
}

bool CutFinder::KeepsAddedTokens(char32_t left, char32_t right) const {
  return !bound_.contains(BoundPair(left, right)) &&
         !bound_.contains(BoundPair(left, kAnyCharacter)) &&
         !bound_.contains(BoundPair(kAnyCharacter, right));
}

}  // namespace ablate
