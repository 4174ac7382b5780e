#include "client/data/overlap/leak_filter.h"

#include <algorithm>

namespace ablate {
namespace {

constexpr size_t kIdsInASearch = size_t{1} << 13;

}  // namespace

void LeakFilter::Append(Symbols ids) {
  taken_ += std::ssize(ids);
  while (!ids.empty()) {
    const Symbols piece = ids.first(std::min(ids.size(), kIdsInASearch - waiting_.size()));
    waiting_.insert(waiting_.end(), piece.begin(), piece.end());
    ids = ids.subspan(piece.size());
    if (waiting_.size() == kIdsInASearch) Settle(kIdsInASearch - kLeakWidth);
  }
}

void LeakFilter::Finish() {
  if (!waiting_.empty()) Settle(waiting_.size());
}

void LeakFilter::Settle(size_t count) {
  const Symbols ids = waiting_;
  size_t done = 0;
  const auto take_until = [&](size_t end) {
    const size_t begin = std::exchange(done, std::clamp(end, done, count));
    return ids.subspan(begin, done - begin);
  };
  for (const Occurrence& leak : held_out_.Find(ids, waiting_starts_document_)) {
    if (leak.begin >= count) break;
    if (leak.begin > leaking_) {
      Cut(take_until(leaking_));
      Keep(take_until(leak.begin));
    }
    leaking_ = std::max(leaking_, leak.end);
  }
  Cut(take_until(leaking_));
  Keep(take_until(count));
  leaking_ -= std::min(leaking_, count);
  waiting_starts_document_ = ids[count - 1] == held_out_.end_of_text();
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(count));
}

bool LeakFilter::between_documents() const {
  return last_written_.empty() || last_written_.back() == held_out_.end_of_text();
}

void LeakFilter::Cut(Symbols ids) {
  if (ids.empty()) return;
  after_cut_ = true;
  near_cut_ = kLeakWidth;
  const int32_t end_of_text = held_out_.end_of_text();
  const int64_t ends = std::ranges::count(ids, end_of_text);
  removed_documents_ += ends;
  if (ends == 0 || between_documents()) return;
  --removed_documents_;
  Join({&end_of_text, 1});
  near_cut_ = kLeakWidth;
}

void LeakFilter::Keep(Symbols ids) {
  if (ids.empty()) return;
  if (std::exchange(after_cut_, false) && ids[0] == held_out_.end_of_text() &&
      between_documents()) {
    ++removed_documents_;
    ids = ids.subspan(1);
  }
  Join(ids);
}

void LeakFilter::Join(Symbols ids) {
  while (near_cut_ > 0 && !ids.empty()) {
    const Symbols next = ids.first(std::min(near_cut_, ids.size()));
    std::vector<int32_t> joined = last_written_;
    joined.insert(joined.end(), next.begin(), next.end());
    size_t harmless = next.size();
    for (const Occurrence& leak : held_out_.Find(joined, written_ == std::ssize(last_written_))) {
      harmless = std::min(harmless, leak.end - 1 - last_written_.size());
    }
    Write(next.first(harmless));
    ids = ids.subspan(harmless);
    near_cut_ -= harmless;
    if (harmless < next.size()) {
      if (ids[0] == held_out_.end_of_text()) ++removed_documents_;
      ids = ids.subspan(1);
      near_cut_ = kLeakWidth;
    }
  }
  Write(ids);
}

void LeakFilter::Write(Symbols ids) {
  if (ids.empty()) return;
  sink_(ids);
  written_ += std::ssize(ids);
  const Symbols last = ids.last(std::min(ids.size(), kLeakWidth));
  const size_t kept = std::min(last_written_.size(), kLeakWidth - last.size());
  last_written_.erase(last_written_.begin(), last_written_.end() - static_cast<ptrdiff_t>(kept));
  last_written_.insert(last_written_.end(), last.begin(), last.end());
}

}  // namespace ablate
