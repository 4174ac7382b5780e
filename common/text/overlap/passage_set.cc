#include "common/text/overlap/passage_set.h"

#include <algorithm>
#include <array>

namespace ablate {
namespace {

// A fingerprint is a polynomial in this number, so that it can roll along a text. Its high bits are
// the well mixed ones.
constexpr uint64_t kBase = 0x9E3779B97F4A7C15;
constexpr size_t kWidestAnchor = 16;
constexpr size_t kAnchorsInAWord = 4;

constexpr std::array<uint64_t, 65> kPowers = [] {
  std::array<uint64_t, 65> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * kBase;
  return powers;
}();

uint64_t Term(int32_t symbol) { return static_cast<uint64_t>(symbol) + 1; }

uint64_t Extended(uint64_t fingerprint, int32_t symbol) {
  return (fingerprint + Term(symbol)) * kBase;
}

// Calls `visit(start, fingerprint)` for each window.
template <typename Visit>
void RollOver(Symbols text, size_t width, const Visit& visit) {
  if (text.size() < width) return;
  uint64_t fingerprint = Fingerprint(text.first(width));
  for (size_t start = 0;; ++start) {
    visit(start, fingerprint);
    if (start + width == text.size()) return;
    fingerprint = Extended(fingerprint - Term(text[start]) * kPowers[width], text[start + width]);
  }
}

// The tables outgrow the processor's caches, so each place is asked for well before its use.
template <typename Prefetch, typename Use>
void RollAhead(Symbols text, size_t width, const Prefetch& prefetch, const Use& use) {
  std::array<uint64_t, 16> waiting{};
  size_t count = 0;
  RollOver(text, width, [&](size_t start, uint64_t fingerprint) {
    uint64_t& oldest = waiting[start % waiting.size()];
    if (start >= waiting.size()) use(oldest);
    oldest = fingerprint;
    prefetch(fingerprint);
    ++count;
  });
  for (size_t i = 0; i < std::min(count, waiting.size()); ++i) use(waiting[i]);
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
      anchor_width_(std::min(width / 2, kWidestAnchor)),
      anchors_((windows + texts * stride()) / kAnchorsInAWord + 1),
      windows_(windows) {}

void WindowSet::Add(Symbols text) {
  if (text.size() < width_) return;
  const auto word = [&](uint64_t anchor) { return &anchors_[PlaceAmong(anchors_.size(), anchor)]; };
  RollAhead(
      text, anchor_width_, [&](uint64_t anchor) { __builtin_prefetch(word(anchor)); },
      [&](uint64_t anchor) { *word(anchor) |= FilterBits(anchor); });
  RollAhead(
      text, width_, [&](uint64_t window) { windows_.Prefetch(window); },
      [&](uint64_t window) { windows_.Add(window); });
}

void WindowSet::Find(Symbols text, std::vector<Occurrence>& found) const {
  // The windows that start at `first` and up to a stride later all hold one anchor.
  const size_t step = stride();
  for (size_t first = 0; first + width_ <= text.size(); first += step) {
    const uint64_t anchor = Fingerprint(text.subspan(first + step - 1, anchor_width_));
    const uint64_t bits = FilterBits(anchor);
    if ((anchors_[PlaceAmong(anchors_.size(), anchor)] & bits) != bits) continue;
    const Symbols near = text.subspan(first, std::min(step - 1 + width_, text.size() - first));
    RollOver(near, width_, [&](size_t, uint64_t window) { windows_.Prefetch(window); });
    RollOver(near, width_, [&](size_t start, uint64_t window) {
      if (windows_.Has(window)) found.push_back({first + start, first + start + width_, window});
    });
  }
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
