#include "client/data/document_store.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <type_traits>

namespace ablate {
namespace {

namespace fs = std::filesystem;

static_assert(std::has_unique_object_representations_v<DocumentStore::State>);

// Saving waits for the disk, so it comes each time the tokens have doubled, within these bounds.
constexpr int64_t kFewestUnsavedTokens = int64_t{1} << 19;
constexpr int64_t kMostUnsavedTokens = int64_t{1} << 25;
constexpr int64_t kDocumentsInARead = 4096;
constexpr int64_t kEntryBytes = sizeof(StoredDocument);

int64_t SizeOf(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  return error ? -1 : static_cast<int64_t>(size);
}

}  // namespace

// The last steps of SplitMix64.
uint64_t Scramble(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

DocumentStore::DocumentStore(const fs::path& folder, int lane, int64_t vocabulary,
                             int32_t end_of_text)
    : stem_(folder / ("lane-" + std::to_string(lane))),
      id_bytes_(vocabulary > 65536 ? 4 : 2),
      end_of_text_(end_of_text),
      state_(SavedState(lane)),
      saved_tokens_(state_.tokens()),
      ids_(PathOf(".ids"), state_.tokens() * id_bytes_),
      index_(PathOf(".index"), state_.documents * kEntryBytes) {}

fs::path DocumentStore::PathOf(const char* extension) const { return stem_.string() + extension; }

DocumentStore::State DocumentStore::SavedState(int lane) const {
  if (SizeOf(PathOf(".state")) == int64_t{sizeof(State)}) {
    State saved;
    ScratchFile(PathOf(".state"), sizeof saved)
        .Read(0, std::as_writable_bytes(std::span(&saved, 1)));
    if (SizeOf(PathOf(".ids")) >= saved.tokens() * id_bytes_ &&
        SizeOf(PathOf(".index")) >= saved.documents * kEntryBytes) {
      return saved;
    }
  }
  fs::remove(PathOf(".state"));
  return {.open = {.lane = lane}};
}

void DocumentStore::Append(std::span<const int32_t> ids, bool ends_document) {
  Extend(ids);
  StoredDocument& open = state_.open;
  if (!ends_document || open.size == 0) return;
  Extend({&end_of_text_, 1});
  open.key = Scramble(open.key);
  index_.Append(BytesOf<StoredDocument>({&open, 1}));
  ++state_.documents;
  open = {.offset = state_.tokens(), .lane = open.lane};
}

void DocumentStore::Extend(std::span<const int32_t> ids) {
  uint64_t hash = state_.open.key;
  for (const int32_t id : ids) hash = std::rotl((hash + id + 1) * 0x9E3779B97F4A7C15, 29);
  state_.open.key = hash;
  state_.open.size += std::ssize(ids);
  if (id_bytes_ == 4) {
    ids_.Append(BytesOf(ids));
  } else {
    narrow_.assign(ids.begin(), ids.end());
    ids_.Append(BytesOf<uint16_t>(narrow_));
  }
}

void DocumentStore::CountSkipped(const Passage& fault) {
  ++(fault.kind == Passage::Kind::kBadRow ? state_.skipped_rows : state_.skipped_files);
}

void DocumentStore::Reach(Bookmark bookmark, int64_t bytes_read) {
  state_.bookmark = bookmark;
  state_.bytes_read = bytes_read;
  const int64_t due = std::clamp(saved_tokens_, kFewestUnsavedTokens, kMostUnsavedTokens);
  if (state_.tokens() - saved_tokens_ >= due) Save();
}

void DocumentStore::Save() {
  ids_.Sync();
  index_.Sync();
  WriteFileAtomically(PathOf(".state"), BytesOf<State>({&state_, 1}));
  saved_tokens_ = state_.tokens();
}

void DocumentStore::ListDocuments(const DocumentSink& sink) const {
  std::vector<StoredDocument> documents;
  for (int64_t done = 0; done < state_.documents; done += kDocumentsInARead) {
    documents.resize(std::min(kDocumentsInARead, state_.documents - done));
    index_.Read(done * kEntryBytes, std::as_writable_bytes(std::span(documents)));
    for (const StoredDocument& document : documents) sink(document);
  }
}

void DocumentStore::Prefetch(int64_t offset, int64_t size) const {
  ids_.Prefetch(offset * id_bytes_, size * id_bytes_);
}

void DocumentStore::Read(int64_t offset, std::span<int32_t> ids) const {
  if (id_bytes_ == 4) {
    ids_.Read(offset * id_bytes_, std::as_writable_bytes(ids));
  } else {
    narrow_.resize(ids.size());
    ids_.Read(offset * id_bytes_, std::as_writable_bytes(std::span(narrow_)));
    std::ranges::copy(narrow_, ids.begin());
  }
}

}  // namespace ablate
