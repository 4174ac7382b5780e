#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_set>

#include "client/data/tokenizer/added_tokens.h"
#include "client/data/tokenizer/bpe.h"
#include "client/data/tokenizer/normalizer.h"
#include "client/data/tokenizer/pre_tokenizer.h"

namespace ablate {

// Finds where a text can be cut in two without effect on its ids, so that a document of any length
// is tokenized in parts. That is between two words, or between two characters that no merge joins.
class CutFinder {
 public:
  // The contents of normalized tokens are normalized already.
  CutFinder(const Normalizer& normalizer, const PreTokenizer& pre_tokenizer,
            std::span<const AddedToken> added_tokens);

  // As Tokenizer::LastCut.
  size_t Last(std::string_view text, size_t from, const BpeModel& model) const;

 private:
  // The strictest of the patterns that cut words.
  enum class Patterns { kNone, kByteLevel, kKnown, kUnknown };

  bool KeepsWords(std::string_view text, size_t position, const BpeModel& model) const;
  bool KeepsAddedTokens(char32_t left, char32_t right) const;

  bool nfc_;
  bool normalizer_marks_spaces_;
  bool metaspace_;
  bool splits_at_marks_;
  bool prefixes_pieces_of_rules_;
  Patterns patterns_ = Patterns::kNone;
  // Pairs of characters that an added token spans or looks at.
  std::unordered_set<uint64_t> bound_;
};

}  // namespace ablate
