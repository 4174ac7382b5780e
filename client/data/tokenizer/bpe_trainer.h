#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "client/data/tokenizer/tokenizer_file.h"

namespace ablate {

// The end-of-text token and the bytes.
inline constexpr int64_t kSmallestVocabulary = 257;

using WordCounts = std::unordered_map<std::string, int64_t>;

// Merges the most frequent pair of neighbours, again and again, until TokenizerJson of the result
// has `vocabulary` ids or every word is one token. Ties go to the lowest ids.
Merges LearnMerges(const WordCounts& words, int64_t vocabulary);

}  // namespace ablate
