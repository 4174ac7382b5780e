#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "client/data/tokenizer/added_tokens.h"
#include "client/data/tokenizer/bpe.h"
#include "client/data/tokenizer/cuts.h"
#include "client/data/tokenizer/normalizer.h"
#include "client/data/tokenizer/pre_tokenizer.h"

namespace ablate {

// BPE of bytes or of characters, with the ids that Hugging Face's `tokenizers` library gives. All
// text is valid UTF-8. Threads may share one.
class Tokenizer {
 public:
  struct Parts {
    std::unordered_map<std::string, int32_t> ids;  // Of every token, as tokenizer.json spells it.
    std::vector<AddedToken> added_tokens;
    Normalizer normalizer;
    PreTokenizer pre_tokenizer;
    BpeModel model;
  };

  explicit Tokenizer(Parts parts);

  // One more than the largest id.
  int64_t vocabulary() const { return vocabulary_; }
  std::optional<int32_t> IdOf(const std::string& token) const;
  // What each id stands for, by id: empty for one that no token has. A text is its ids' bytes in a
  // row, so one token's may be part of a character. Takes time: keep the result.
  std::vector<std::string> BytesById() const;
  // Whether a text's ids start with a space that it lacks, and that decoding takes away again.
  bool AddsLeadingSpace() const;
  const BpeModel& model() const { return parts_.model; }

  // Everything before BPE: reports the added tokens and the words of a text, in order.
  void Split(std::string_view text, const TextSink& on_word, const IdSink& on_token,
             bool continues = false) const;

  // The last position, not before `from`, where a text can be cut so that the two parts have the
  // ids of the whole, however it goes on, if the second is encoded as one that `continues`. 0 if
  // there is none.
  size_t LastCut(std::string_view text, size_t from) const;

 private:
  Parts parts_;
  int64_t vocabulary_ = 0;
  AddedTokenMatcher raw_tokens_;
  AddedTokenMatcher normalized_tokens_;
  CutFinder cuts_;
};

// Turns text into ids, adding no special token. For one thread; the tokenizer must outlive it.
class Encoder {
 public:
  explicit Encoder(const Tokenizer& tokenizer) : tokenizer_(tokenizer), words_(tokenizer.model()) {}

  // Appends to `ids`. A text `continues` if it follows a cut by Tokenizer::LastCut. Throws BadInput
  // for a character that the vocabulary cannot encode, and leaves `ids` as they were.
  void Encode(std::string_view text, std::vector<int32_t>& ids, bool continues = false);

 private:
  const Tokenizer& tokenizer_;
  WordEncoder words_;
};

}  // namespace ablate
