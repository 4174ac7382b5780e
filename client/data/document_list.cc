#include "client/data/document_list.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace ablate {
namespace {

constexpr int64_t kWindowSize = 128;

// Reads the documents [next, end) of a file.
class RunReader {
 public:
  RunReader(const ScratchFile& file, int64_t next, int64_t end)
      : file_(&file), next_(next), end_(end) {}

  bool done() const { return next_ == end_; }

  StoredDocument Take() {
    if (used_ == window_.size()) {
      window_.resize(std::min(kWindowSize, end_ - next_));
      file_->Read(next_ * int64_t{sizeof(StoredDocument)},
                  std::as_writable_bytes(std::span(window_)));
      used_ = 0;
    }
    ++next_;
    return window_[used_++];
  }

 private:
  const ScratchFile* file_;
  int64_t next_;
  int64_t end_;
  std::vector<StoredDocument> window_;
  size_t used_ = 0;
};

}  // namespace

void DocumentList::Add(const StoredDocument& document) {
  run_.push_back(document);
  if (++size_ % run_size_ == 0) EndRun();
}

void DocumentList::EndRun() {
  std::ranges::sort(run_);
  for (const StoredDocument& document : run_) file_.Append(BytesOf(std::span(&document, 1)));
  run_.clear();
}

void DocumentList::ReadSorted(const DocumentSink& sink) {
  EndRun();
  run_.shrink_to_fit();
  file_.Flush();
  using Head = std::pair<StoredDocument, size_t>;  // With its run.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  std::vector<RunReader> runs;
  for (int64_t start = 0; start < size_; start += run_size_) {
    runs.emplace_back(file_, start, std::min(start + run_size_, size_));
    heads.emplace(runs.back().Take(), runs.size() - 1);
  }
  while (!heads.empty()) {
    const auto [document, run] = heads.top();
    heads.pop();
    sink(document);
    if (!runs[run].done()) heads.emplace(runs[run].Take(), run);
  }
}

}  // namespace ablate
