#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <vector>

#include "client/data/document_list.h"
#include "client/data/document_store.h"
#include "client/data/overlap/leak_filter.h"

namespace ablate {

// Puts documents in a random order that their content alone decides, and divides them between the
// two shards. Of equal documents one is the original, and validation's spans are cut from originals
// only. The copies of one that it cuts are left out, so that training never sees those spans.
class Shuffle {
 public:
  // The stores are saved, in the order of their lanes. Files are made in `work`.
  Shuffle(std::span<const DocumentStore> stores, const std::filesystem::path& work);

  int64_t original_tokens() const { return original_tokens_; }

  struct Totals {
    int64_t documents = 0;
    int64_t tokens = 0;
    int64_t copies_left_out = 0;
  };

  // Gives validation's spans, which have `tokens` in all: from 0 to original_tokens().
  Totals HoldOutSpans(int64_t tokens, const IdsSink& sink);
  // After that, gives the rest.
  void ReadRest(const IdsSink& sink);

 private:
  // Gives each document with its number among its equals, of which the original's is 0.
  void ReadNumbered(const std::function<void(const StoredDocument&, uint64_t)>& sink);
  // Gives the ids [first, end) of a document, in pieces.
  void Read(const StoredDocument& document, int64_t first, int64_t end, const IdsSink& sink);

  std::span<const DocumentStore> stores_;
  DocumentList by_content_;
  DocumentList shuffled_;
  int64_t original_tokens_ = 0;
  int64_t held_out_tokens_ = 0;
  std::vector<int32_t> ids_;
};

}  // namespace ablate
