#include "worker/engine/runtime/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <new>

namespace ablate {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

size_t WholeUnits(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Between the heap and the libraries lie terabytes that nothing uses. They are not reserved, since
// that would count against a cluster's limit on address space.
char* UnusedAddress() {
  constexpr size_t kSpacing = size_t{1} << 40;
  static std::atomic<size_t> arenas = 0;
  const size_t heap = WholeUnits(reinterpret_cast<uintptr_t>(sbrk(0)), kHugePage);
  return reinterpret_cast<char*>(heap + ++arenas * kSpacing);  // NOLINT(performance-no-int-to-ptr)
}

// Elsewhere, if `wish` is not free.
char* MapPages(char* wish, size_t bytes) {
  void* start = mmap(wish, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, bytes, MADV_HUGEPAGE);
  return static_cast<char*>(start);
}

}  // namespace

Arena::Arena() : top_(UnusedAddress()), end_(top_) {}

void* Arena::Take(size_t bytes) {
  bytes = WholeUnits(bytes, kCacheLine);
  char* block = nullptr;
  if (const auto fit = gaps_by_size_.lower_bound({bytes, nullptr}); fit != gaps_by_size_.end()) {
    const size_t spare = fit->first - bytes;
    block = fit->second;
    RemoveGap(gaps_.find(block));
    AddGap(block + bytes, spare);
  } else {
    if (std::cmp_less(end_ - top_, bytes)) GrowFor(bytes);
    block = std::exchange(top_, top_ + bytes);
  }
  taken_[block] = bytes;
  return block;
}

bool Arena::Return(void* block) {
  const auto taken = taken_.extract(block);
  if (!taken) return false;
  char* start = static_cast<char*>(block);
  char* end = start + taken.mapped();
  if (const auto after = gaps_.find(end); after != gaps_.end()) {
    end += after->second;
    RemoveGap(after);
  }
  if (auto before = gaps_.lower_bound(start); before != gaps_.begin()) {
    --before;
    if (before->first + before->second == start) {
      start = before->first;
      RemoveGap(before);
    }
  }
  if (end == top_) {
    top_ = start;
  } else {
    AddGap(start, end - start);
  }
  return true;
}

void Arena::GrowFor(size_t bytes) {
  const size_t lacking = WholeUnits(bytes - (end_ - top_), kHugePage);
  char* start = MapPages(end_, lacking);
  if (start == end_) {
    end_ += lacking;
    return;
  }
  // Something is in the way, so the range goes on in a new piece.
  munmap(start, lacking);
  const size_t whole = WholeUnits(bytes, kHugePage);
  start = MapPages(nullptr, whole);
  AddGap(top_, end_ - top_);
  top_ = start;
  end_ = start + whole;
}

void Arena::AddGap(char* start, size_t bytes) {
  if (bytes == 0) return;
  gaps_[start] = bytes;
  gaps_by_size_.emplace(bytes, start);
}

void Arena::RemoveGap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace ablate
