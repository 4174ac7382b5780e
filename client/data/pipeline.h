#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "client/data/reader/corpus_reader.h"
#include "client/data/tokenizer/bpe_trainer.h"
#include "client/data/tokenizer/tokenizer.h"

// Passes over a corpus on several threads, each of which holds one small batch at a time. Neither
// a lane's results nor its first error depend on the number of threads.
namespace ablate {

// Takes the ids of a document, or of a part of one.
using PassageSink = std::function<void(std::span<const int32_t> ids, bool ends_document)>;

// Files that are read one after another. Only one thread at a time can read and decompress them,
// so many threads need several lanes. The functions are called in the files' order, by one thread
// at a time, and may be left empty.
struct Lane {
  Corpus corpus;
  Bookmark start;
  PassageSink on_ids;
  std::function<void(const Passage&)> on_skipped;
  // All before the bookmark has been passed on, which is about `bytes` of the stored files.
  std::function<void(Bookmark, int64_t bytes)> on_batch;
};

// An error in one lane stops them all.
void TokenizeLanes(std::span<const Lane> lanes, const Tokenizer& tokenizer, int threads);
void TokenizeCorpus(const Corpus& corpus, const Tokenizer& tokenizer, int threads,
                    const PassageSink& sink);

// The words that the tokenizer cuts the text into, but for ones too long to learn from.
WordCounts CountWords(const Lane& lane, const Tokenizer& tokenizer, int threads);

}  // namespace ablate
