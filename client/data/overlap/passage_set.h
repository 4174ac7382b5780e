#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Finding known passages in a long sequence of numbers, which are token ids or letters.
namespace ablate {

using Symbols = std::span<const int32_t>;

// Stands for a passage: two different ones have the same once in about 2^64 times.
uint64_t Fingerprint(Symbols passage);

struct Occurrence {
  size_t begin = 0;
  size_t end = 0;
  uint64_t fingerprint = 0;
};

// Takes 10 bytes for each fingerprint that it has room for.
class FingerprintSet {
 public:
  explicit FingerprintSet(size_t room) : slots_(room + room / 4 + 2) {}

  void Add(uint64_t fingerprint);
  bool Has(uint64_t fingerprint) const;
  // Starts to load what Add will need.
  void Prefetch(uint64_t fingerprint) const;

 private:
  size_t SlotOf(uint64_t fingerprint) const;

  std::vector<uint64_t> slots_;  // 0 is vacant.
};

// Passages of one width, from 8 to 64. A search looks at every few symbols only: each window holds
// a shorter anchor that starts at one of them, and a small filter rules out most anchors.
class WindowSet {
 public:
  // With room for so many windows, which come from so many separate texts.
  WindowSet(size_t width, size_t windows, size_t texts);

  // Adds every window of the text.
  void Add(Symbols text);
  // Appends the occurrences, in order. Threads may search at once.
  void Find(Symbols text, std::vector<Occurrence>& found) const;

 private:
  size_t stride() const { return width_ - anchor_width_ + 1; }

  size_t width_;
  size_t anchor_width_;
  std::vector<uint64_t> anchors_;  // A Bloom filter, with an anchor's bits in one word.
  FingerprintSet windows_;
};

// Passages of `shortest` to 63 symbols.
class ShortPassageSet {
 public:
  ShortPassageSet(size_t shortest, const std::vector<std::vector<int32_t>>& passages);

  // Appends the occurrences, in the order of their starts.
  void Find(Symbols text, std::vector<Occurrence>& found) const;

 private:
  WindowSet starts_;
  FingerprintSet passages_;
  uint64_t lengths_ = 0;  // A bit for each that occurs.
};

}  // namespace ablate
