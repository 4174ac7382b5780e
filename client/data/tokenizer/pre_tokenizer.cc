#include "client/data/tokenizer/pre_tokenizer.h"

#include <string>

#include "client/data/tokenizer/normalizer.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

const SplitRule& ByteLevelRule() {
  static const SplitRule rule{Pattern::FromRegex(kGpt2Words)};
  return rule;
}

const SplitRule& MetaspaceRule() {
  static const SplitRule rule{Pattern::FromLiteral(kSpaceMarkText), SplitBehavior::kMergedWithNext};
  return rule;
}

std::optional<Match> FindNumeric(std::string_view text, size_t from) {
  while (from < text.size()) {
    const Character character = CharacterAt(text, from);
    if (IsNumeric(character.code)) return Match{from, from + character.size};
    from += character.size;
  }
  return std::nullopt;
}

// Whether two neighbouring stretches, each a match or the text between matches, stay together.
bool Joins(SplitBehavior behavior, bool left_matches, bool right_matches) {
  switch (behavior) {
    case SplitBehavior::kContiguous:
      return left_matches == right_matches;
    case SplitBehavior::kMergedWithPrevious:
      return !left_matches && right_matches;
    case SplitBehavior::kMergedWithNext:
      return left_matches && !right_matches;
    default:
      return false;
  }
}

void Apply(const SplitRule& rule, std::string_view text, const TextSink& on_piece) {
  Match piece{0, 0};
  bool last_matched = false;
  const auto finish_piece = [&] {
    const bool removed = rule.behavior == SplitBehavior::kRemoved && last_matched;
    if (piece.end > piece.begin && !removed) {
      on_piece(text.substr(piece.begin, piece.end - piece.begin));
    }
    piece.begin = piece.end;
  };
  const auto take_stretch = [&](size_t end, bool matches) {
    if (end == piece.end) return;
    if (!Joins(rule.behavior, last_matched, matches)) finish_piece();
    piece.end = end;
    last_matched = matches;
  };
  while (piece.end < text.size()) {
    const std::optional<Match> match =
        rule.pattern ? rule.pattern->Find(text, piece.end) : FindNumeric(text, piece.end);
    take_stretch(match ? match->begin : text.size(), rule.invert);
    if (match) take_stretch(match->end, !rule.invert);
  }
  finish_piece();
}

void SplitFrom(const PreTokenizer& steps, size_t rule, std::string_view text, Beginning beginning,
               const TextSink& on_word) {
  if (rule < steps.rules.size()) {
    Apply(steps.rules[rule], text, [&](std::string_view piece) {
      SplitFrom(steps, rule + 1, piece, BeginningOf(piece, text, beginning), on_word);
    });
    return;
  }
  using Prefix = PreTokenizer::Prefix;
  const bool prefixed = !text.starts_with(' ') &&
                        ((steps.prefix == Prefix::kAlways && beginning != Beginning::kNothing) ||
                         (steps.prefix == Prefix::kFirst && beginning == Beginning::kText));
  std::string spaced;
  if (steps.metaspace) {
    if (prefixed && !text.starts_with(kSpaceMarkText)) spaced = kSpaceMarkText;
    AppendWithSpaceMarks(text, spaced);
    text = spaced;
  } else if (prefixed) {
    text = spaced.append(" ").append(text);
  }
  if (steps.splits) {
    Apply(steps.metaspace ? MetaspaceRule() : ByteLevelRule(), text, on_word);
  } else {
    on_word(text);
  }
}

}  // namespace

void PreTokenizer::Split(std::string_view text, Beginning beginning,
                         const TextSink& on_word) const {
  if (!text.empty()) SplitFrom(*this, 0, text, beginning, on_word);
}

bool IsKnownWordPattern(std::string_view regex) {
  const auto with_numbers = [](const std::string& count) {
    return R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})" + count +
           R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  };
  return regex == kGpt2Words || regex == with_numbers("") || regex == with_numbers("{1,3}");
}

}  // namespace ablate
