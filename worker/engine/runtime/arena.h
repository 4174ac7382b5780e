#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

namespace ablate {

// One range of addresses that grows at its end, and keeps its memory until the process ends. A
// block goes into the smallest gap that holds it, and neighbouring gaps join, so the range stays
// close to the most that was in use at once. Not thread-safe.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  // At least one byte, aligned to a cache line. Throws std::bad_alloc.
  void* Take(size_t bytes);
  // False, with no effect, unless Take gave out `block`.
  bool Return(void* block);

 private:
  using Gaps = std::map<char*, size_t>;

  void GrowFor(size_t bytes);
  void AddGap(char* start, size_t bytes);
  void RemoveGap(Gaps::iterator gap);

  // The space from top_ to end_ is no gap but the last resort, so that where a block goes does not
  // depend on how far the range has grown.
  char* top_;
  char* end_;
  Gaps gaps_;
  std::set<std::pair<size_t, char*>> gaps_by_size_;
  std::unordered_map<void*, size_t> taken_;
};

}  // namespace ablate
