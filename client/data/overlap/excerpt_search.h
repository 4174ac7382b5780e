#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "client/data/overlap/passage_set.h"

// Searching tokenized text for texts, whatever their spaces, punctuation, case and tokenization.
namespace ablate {

// A text's letters and digits alone, in lower case. Every byte beyond ASCII counts as a letter, but
// for those of typographic quotes, dashes and spaces.
using Letters = std::vector<int32_t>;
Letters LettersOf(std::string_view text);

// Fewer letters than this are found in any large corpus.
inline constexpr size_t kFewestLetters = 16;

using FoundExcerpts = std::unordered_set<uint64_t>;

// Looks for each text in excerpts of 48 letters that follow one another, or whole if it is shorter.
class ExcerptSearch {
 public:
  // The texts have at least kFewestLetters each. `bytes_by_id` is the tokenizer's.
  ExcerptSearch(const std::vector<Symbols>& texts, const std::vector<std::string>& bytes_by_id);

  // A pass over consecutive ids. Each thread may have one.
  class Pass {
   public:
    explicit Pass(const ExcerptSearch& search) : search_(search) {}

    void Read(Symbols ids);
    const FoundExcerpts& found() const { return found_; }

   private:
    const ExcerptSearch& search_;
    Letters letters_;
    FoundExcerpts found_;
  };

  // How many of the letters of one of the texts lie in excerpts that were found.
  static size_t LettersFound(Symbols text, const FoundExcerpts& found);

 private:
  std::vector<Letters> letters_by_id_;
  WindowSet excerpts_;
  std::optional<ShortPassageSet> short_texts_;
};

}  // namespace ablate
