#include "client/data/overlap/passage_set.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace ablate {
namespace {

// A fingerprint is a polynomial in this number, so that it can roll along a text. Its high bits are
// the well mixed ones.
constexpr uint64_t kBase = 0x9E3779B97F4A7C15;
constexpr size_t kWidestAnchor = 16;
constexpr size_t kAnchorsInAWord = 4;
constexpr size_t kFewestFilterWords = 2048;

constexpr std::array<uint64_t, 65> kPowers = [] {
  std::array<uint64_t, 65> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * kBase;
  return powers;
}();

uint64_t Term(int32_t symbol) { return static_cast<uint64_t>(symbol) + 1; }

uint64_t Extended(uint64_t fingerprint, int32_t symbol) {
  return (fingerprint + Term(symbol)) * kBase;
}

// Gives the fingerprints of a text's windows, when it is called with 0, 1, 2 and so on.
auto RollingOver(Symbols text, size_t width) {
  return [text, width, last = uint64_t{0}](size_t start) mutable {
    return last = start == 0 ? Fingerprint(text.first(width))
                             : Extended(last - Term(text[start - 1]) * kPowers[width],
                                        text[start + width - 1]);
  };
}

// The tables outgrow the processor's caches, so places are asked for a batch ahead of their use.
// Calls `use(i, hash_of(i))` for each i below `count`, after `prefetch` of that hash.
template <typename HashOf, typename Prefetch, typename Use>
void InBatches(size_t count, HashOf hash_of, const Prefetch& prefetch, const Use& use) {
  std::array<uint64_t, 32> hashes{};
  for (size_t first = 0; first < count; first += hashes.size()) {
    const size_t size = std::min(hashes.size(), count - first);
    for (size_t i = 0; i < size; ++i) prefetch(hashes[i] = hash_of(first + i));
    for (size_t i = 0; i < size; ++i) use(first + i, hashes[i]);
  }
}

// Of 4, 8 or 16 symbols. Quicker than a fingerprint, since it takes them in pairs and no product
// waits for another.
template <size_t Width>
uint64_t AnchorHash(const int32_t* symbols) {
  uint64_t sum = 0;
  for (size_t i = 0; i < Width; i += 2) {
    uint64_t pair = 0;
    std::memcpy(&pair, symbols + i, sizeof pair);
    sum += pair * kPowers[i + 1];
  }
  return (sum ^ (sum >> 32)) * kBase;
}

uint64_t AnchorHash(const int32_t* symbols, size_t width) {
  if (width == 4) return AnchorHash<4>(symbols);
  return width == 8 ? AnchorHash<8>(symbols) : AnchorHash<kWidestAnchor>(symbols);
}

size_t PlaceAmong(size_t places, uint64_t fingerprint) {
  return static_cast<size_t>((static_cast<unsigned __int128>(fingerprint) * places) >> 64);
}

uint64_t FilterBits(uint64_t fingerprint) {
  const auto bit = [&](int shift) { return uint64_t{1} << ((fingerprint >> shift) % 64); };
  return bit(16) | bit(22) | bit(28);
}

}  // namespace

uint64_t Fingerprint(Symbols passage) {
  uint64_t fingerprint = 0;
  for (const int32_t symbol : passage) fingerprint = Extended(fingerprint, symbol);
  return fingerprint;
}

size_t FingerprintSet::SlotOf(uint64_t fingerprint) const {
  size_t slot = PlaceAmong(slots_.size(), fingerprint);
  while (slots_[slot] != 0 && slots_[slot] != fingerprint) {
    if (++slot == slots_.size()) slot = 0;
  }
  return slot;
}

void FingerprintSet::Add(uint64_t fingerprint) { slots_[SlotOf(fingerprint)] = fingerprint; }

bool FingerprintSet::Has(uint64_t fingerprint) const { return slots_[SlotOf(fingerprint)] != 0; }

void FingerprintSet::Prefetch(uint64_t fingerprint) const {
  __builtin_prefetch(&slots_[PlaceAmong(slots_.size(), fingerprint)]);
}

WindowSet::WindowSet(size_t width, size_t windows, size_t texts)
    : width_(width),
      anchor_width_(std::min(std::bit_floor(width / 2), kWidestAnchor)),
      anchors_(std::max((windows + texts * stride()) / kAnchorsInAWord, kFewestFilterWords)),
      windows_(windows) {}

void WindowSet::Add(Symbols text) {
  if (text.size() < width_) return;
  const auto word = [&](uint64_t anchor) { return &anchors_[PlaceAmong(anchors_.size(), anchor)]; };
  InBatches(
      text.size() - anchor_width_ + 1,
      [&](size_t i) { return AnchorHash(&text[i], anchor_width_); },
      [&](uint64_t anchor) { __builtin_prefetch(word(anchor)); },
      [&](size_t, uint64_t anchor) { *word(anchor) |= FilterBits(anchor); });
  InBatches(
      text.size() - width_ + 1, RollingOver(text, width_),
      [&](uint64_t window) { windows_.Prefetch(window); },
      [&](size_t, uint64_t window) { windows_.Add(window); });
}

void WindowSet::Find(Symbols text, std::vector<Occurrence>& found) const {
  if (text.size() < width_) return;
  const size_t starts = text.size() - width_ + 1;
  // The windows that start within one stride all hold the anchor at its end.
  const size_t step = stride();
  const auto search_stride = [&](size_t first) {
    InBatches(
        std::min(step, starts - first), RollingOver(text.subspan(first), width_),
        [&](uint64_t window) { windows_.Prefetch(window); },
        [&](size_t i, uint64_t window) {
          if (windows_.Has(window)) found.push_back({first + i, first + i + width_, window});
        });
  };
  const auto word = [&](uint64_t anchor) { return &anchors_[PlaceAmong(anchors_.size(), anchor)]; };
  InBatches((starts + step - 1) / step,
            [&](size_t i) { return AnchorHash(&text[i * step + step - 1], anchor_width_); },
            [&](uint64_t anchor) { __builtin_prefetch(word(anchor)); },
            [&](size_t i, uint64_t anchor) {
              if ((~*word(anchor) & FilterBits(anchor)) == 0) search_stride(i * step);
            });
}

ShortPassageSet::ShortPassageSet(size_t shortest, const std::vector<std::vector<int32_t>>& passages)
    : starts_(shortest, passages.size(), passages.size()), passages_(passages.size()) {
  for (const Symbols passage : passages) {
    starts_.Add(passage.first(shortest));
    passages_.Add(Fingerprint(passage));
    lengths_ |= uint64_t{1} << passage.size();
  }
}

void ShortPassageSet::Find(Symbols text, std::vector<Occurrence>& found) const {
  if (lengths_ == 0) return;
  std::vector<Occurrence> starts;
  starts_.Find(text, starts);
  for (Occurrence each : starts) {
    for (uint64_t lengths = lengths_ >> (each.end - each.begin); lengths != 0; lengths >>= 1) {
      if (lengths % 2 == 1 && passages_.Has(each.fingerprint)) found.push_back(each);
      if (each.end == text.size()) break;
      each.fingerprint = Extended(each.fingerprint, text[each.end++]);
    }
  }
}

}  // namespace ablate
