#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "client/data/scratch_file.h"

namespace ablate {

// Where a tokenized document lies. Sizes and offsets count ids.
struct StoredDocument {
  uint64_t key = 0;  // A hash of the ids.
  int64_t size = 0;
  int64_t offset = 0;
  int32_t lane = 0;
  int32_t is_copy = 0;

  auto operator<=>(const StoredDocument&) const = default;
};

using DocumentSink = std::function<void(const StoredDocument&)>;

// Sorts documents on disk. Memory holds one run, and a small window on each of the others.
class DocumentList {
 public:
  explicit DocumentList(const std::filesystem::path& file, int64_t run_size = int64_t{1} << 17)
      : file_(file, 0), run_size_(run_size) {}

  void Add(const StoredDocument& document);

  // Any number of times, after the last Add.
  void ReadSorted(const DocumentSink& sink);

 private:
  void EndRun();

  ScratchFile file_;
  int64_t run_size_;
  int64_t size_ = 0;
  std::vector<StoredDocument> run_;
};

}  // namespace ablate
