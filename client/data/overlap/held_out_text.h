#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "client/data/overlap/passage_set.h"

namespace ablate {

// So many consecutive ids of validation may not be in training.
inline constexpr size_t kLeakWidth = 48;

// What training may not hold of a validation shard: any kLeakWidth ids in a row, and any shorter
// document. A document of a few ids is a phrase that any text has, so it counts only where it is a
// whole document of training too. Takes 12 bytes for each id of the shard.
class HeldOutText {
 public:
  // `whole_ends` says that the shard starts and ends where documents do.
  HeldOutText(int64_t size, int32_t end_of_text, bool whole_ends);

  // Takes the shard in pieces, and then Finish comes before any Find.
  void Add(Symbols ids);
  void Finish();

  // The leaks in training ids, in the order of their starts. None is longer than kLeakWidth.
  std::vector<Occurrence> Find(Symbols ids, bool starts_document) const;

  int32_t end_of_text() const { return end_of_text_; }

 private:
  void EndDocument(bool is_whole);

  int32_t end_of_text_;
  bool whole_ends_;
  WindowSet windows_;
  std::optional<ShortPassageSet> anywhere_;
  std::vector<uint64_t> as_documents_;  // Sorted fingerprints.

  // Until Finish.
  std::vector<int32_t> unindexed_;  // The ids at which no window has started yet.
  std::vector<int32_t> document_;   // At most kLeakWidth ids of the one that is open.
  bool in_first_document_ = true;
  std::vector<std::vector<int32_t>> short_documents_;
};

}  // namespace ablate
