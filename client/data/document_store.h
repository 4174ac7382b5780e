#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "client/data/document_list.h"
#include "client/data/reader/corpus_reader.h"
#include "client/data/scratch_file.h"

namespace ablate {

// Spreads the bits of a number, one to one.
uint64_t Scramble(uint64_t value);

// The tokenized documents of one lane, waiting on disk to be shuffled.
class DocumentStore {
 public:
  // All that an attempt needs to go on where another stopped.
  struct State {
    Bookmark bookmark;
    int64_t bytes_read = 0;
    int64_t documents = 0;
    int64_t skipped_rows = 0;
    int64_t skipped_files = 0;
    StoredDocument open;  // The one that is being appended to.

    int64_t tokens() const { return open.offset + open.size; }
  };

  // Goes back to what this lane last saved in `folder`, if anything.
  DocumentStore(const std::filesystem::path& folder, int lane, int64_t vocabulary,
                int32_t end_of_text);

  const State& state() const { return state_; }

  // Adds a document or the next part of one. An empty document is dropped, and any other gets the
  // end-of-text id after it.
  void Append(std::span<const int32_t> ids, bool ends_document);
  void CountSkipped(const Passage& fault);
  // All before the bookmark has been appended. Saves now and then.
  void Reach(Bookmark bookmark, int64_t bytes_read);
  void Save();

  // These come after a Save.
  void ListDocuments(const DocumentSink& sink) const;
  void Prefetch(int64_t offset, int64_t size) const;
  void Read(int64_t offset, std::span<int32_t> ids) const;

 private:
  State SavedState(int lane) const;
  std::filesystem::path PathOf(const char* extension) const;
  void Extend(std::span<const int32_t> ids);

  std::filesystem::path stem_;
  int64_t id_bytes_;
  int32_t end_of_text_;
  State state_;
  int64_t saved_tokens_;
  ScratchFile ids_;
  ScratchFile index_;
  mutable std::vector<uint16_t> narrow_;  // Ids on their way to or from two bytes each.
};

}  // namespace ablate
