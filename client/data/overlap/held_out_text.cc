#include "client/data/overlap/held_out_text.h"

#include <algorithm>
#include <utility>

namespace ablate {
namespace {

constexpr size_t kShortestFoundAnywhere = 8;

}  // namespace

HeldOutText::HeldOutText(int64_t size, int32_t end_of_text, bool whole_ends)
    : end_of_text_(end_of_text), whole_ends_(whole_ends), windows_(kLeakWidth, size, 1) {}

void HeldOutText::Add(Symbols ids) {
  unindexed_.insert(unindexed_.end(), ids.begin(), ids.end());
  if (unindexed_.size() >= kLeakWidth) {
    windows_.Add(unindexed_);
    unindexed_.erase(unindexed_.begin(), unindexed_.end() - (kLeakWidth - 1));
  }
  for (const int32_t id : ids) {
    if (id == end_of_text_) {
      EndDocument(whole_ends_ || !in_first_document_);
    } else if (document_.size() < kLeakWidth) {
      document_.push_back(id);
    }
  }
}

void HeldOutText::EndDocument(bool is_whole) {
  if (!document_.empty() && document_.size() < kLeakWidth) {
    if (is_whole && document_.size() >= kShortestFoundAnywhere) {
      short_documents_.push_back(document_);
    } else {
      as_documents_.push_back(Fingerprint(document_));
    }
  }
  document_.clear();
  in_first_document_ = false;
}

void HeldOutText::Finish() {
  EndDocument(whole_ends_);
  anywhere_.emplace(kShortestFoundAnywhere, std::exchange(short_documents_, {}));
  std::ranges::sort(as_documents_);
}

std::vector<Occurrence> HeldOutText::Find(Symbols ids, bool starts_document) const {
  std::vector<Occurrence> found;
  const auto merge_from = [&](ptrdiff_t middle) {
    std::ranges::inplace_merge(found, found.begin() + middle, {}, &Occurrence::begin);
  };
  windows_.Find(ids, found);
  ptrdiff_t sorted = std::ssize(found);
  anywhere_->Find(ids, found);
  merge_from(sorted);
  if (as_documents_.empty()) return found;

  sorted = std::ssize(found);
  for (size_t begin = 0; begin < ids.size();) {
    const size_t end = std::ranges::find(ids.subspan(begin), end_of_text_) - ids.begin();
    if (end < ids.size() && end - begin < kLeakWidth && (begin > 0 || starts_document) &&
        std::ranges::binary_search(as_documents_, Fingerprint(ids.subspan(begin, end - begin)))) {
      found.push_back({begin, end + 1});
    }
    begin = end + 1;
  }
  merge_from(sorted);
  return found;
}

}  // namespace ablate
