#include "client/data/shuffle.h"

#include <algorithm>
#include <deque>

#include "client/data/hold_out.h"

namespace ablate {
namespace {

constexpr int64_t kIdsInARead = int64_t{1} << 16;
// Reads that are under way at once: one at a time would leave a disk idle between them.
constexpr size_t kDocumentsAhead = 256;

// Calls `visit(first, end)` for the parts of the next `size` ids that are, or are not,
// validation's.
template <typename Visit>
void VisitStretches(HoldOut& hold_out, int64_t size, bool of_validation, const Visit& visit) {
  for (int64_t first = 0; first < size;) {
    const HoldOut::Stretch stretch = hold_out.Next(size - first);
    if (stretch.validation == of_validation) visit(first, first + stretch.size);
    first += stretch.size;
  }
}

}  // namespace

Shuffle::Shuffle(std::span<const DocumentStore> stores, const std::filesystem::path& work)
    : stores_(stores), by_content_(work / "by-content"), shuffled_(work / "shuffled") {
  for (const DocumentStore& store : stores) {
    store.ListDocuments([&](const StoredDocument& document) { by_content_.Add(document); });
  }
  ReadNumbered([&](const StoredDocument& document, uint64_t copy) {
    if (copy == 0) original_tokens_ += document.size;
  });
}

void Shuffle::ReadNumbered(const std::function<void(const StoredDocument&, uint64_t)>& sink) {
  StoredDocument last;
  uint64_t copy = 0;
  by_content_.ReadSorted([&](const StoredDocument& document) {
    copy = document.key == last.key && document.size == last.size ? copy + 1 : 0;
    last = document;
    sink(document, copy);
  });
}

void Shuffle::Read(const StoredDocument& document, int64_t first, int64_t end,
                   const IdsSink& sink) {
  for (; first < end; first += kIdsInARead) {
    ids_.resize(std::min(kIdsInARead, end - first));
    stores_[document.lane].Read(document.offset + first, ids_);
    sink(ids_);
  }
}

// The order of hashes is random already. Originals keep it, so that the spans fall where they do
// here, and copies get keys that scatter them.
Shuffle::Totals Shuffle::HoldOutSpans(int64_t tokens, const IdsSink& sink) {
  held_out_tokens_ = tokens;
  HoldOut hold_out(original_tokens_, tokens);
  Totals totals;
  bool validates = false;
  ReadNumbered([&](StoredDocument document, uint64_t copy) {
    if (copy == 0) {
      validates = false;
      VisitStretches(hold_out, document.size, true, [&](int64_t first, int64_t end) {
        validates = true;
        Read(document, first, end, sink);
      });
    } else if (validates) {
      ++totals.copies_left_out;
      return;
    } else {
      document.key = Scramble(document.key + copy);
      document.is_copy = 1;
    }
    shuffled_.Add(document);
    ++totals.documents;
    totals.tokens += document.size;
  });
  return totals;
}

void Shuffle::ReadRest(const IdsSink& sink) {
  HoldOut hold_out(original_tokens_, held_out_tokens_);
  std::deque<StoredDocument> ahead;
  const auto write_next = [&] {
    const StoredDocument& document = ahead.front();
    const auto read = [&](int64_t first, int64_t end) { Read(document, first, end, sink); };
    document.is_copy != 0 ? read(0, document.size)
                          : VisitStretches(hold_out, document.size, false, read);
    ahead.pop_front();
  };
  shuffled_.ReadSorted([&](const StoredDocument& document) {
    stores_[document.lane].Prefetch(document.offset, std::min(document.size, kIdsInARead));
    ahead.push_back(document);
    if (ahead.size() > kDocumentsAhead) write_next();
  });
  while (!ahead.empty()) write_next();
}

}  // namespace ablate
