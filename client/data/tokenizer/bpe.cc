#include "client/data/tokenizer/bpe.h"

#include <algorithm>
#include <format>
#include <functional>
#include <span>
#include <utility>

#include "client/data/tokenizer/byte_alphabet.h"
#include "client/data/tokenizer/normalizer.h"
#include "common/base/error.h"
#include "common/base/text/unicode.h"

namespace ablate {
namespace {

constexpr size_t kCachedWords = size_t{1} << 17;
constexpr size_t kWindowLeaves = size_t{1} << 14;

[[noreturn]] void RefuseCharacter(char32_t code) {
  throw BadInput(std::format(
      "the tokenizer cannot encode the character U+{:04X}, because its vocabulary lacks one of the "
      "bytes; use a tokenizer that has all 256, or take the character out of the text",
      static_cast<uint32_t>(code)));
}

}  // namespace

bool BpeModel::Separates(char32_t left, char32_t right) const {
  if (!seams) return false;
  if (!of_characters) {
    std::string bytes;
    AppendUtf8(left, bytes);
    const size_t seam = bytes.size();
    AppendUtf8(right, bytes);
    left = SpellByte(bytes[seam - 1]);
    right = SpellByte(bytes[seam]);
  }
  return !seams->contains(PairKey(static_cast<int32_t>(left), static_cast<int32_t>(right)));
}

WordEncoder::WordEncoder(const BpeModel& model) : model_(model), cache_(kCachedWords) {}

void WordEncoder::Encode(std::string_view word, std::vector<int32_t>& ids) {
  // To Llama 2 a whole text is one word. Its parts from one space to the next are in the cache.
  size_t done = 0;
  for (size_t mark = 0; model_.of_characters;) {
    mark = word.find(kSpaceMarkText, mark + 1);
    if (mark == std::string_view::npos) break;
    if (!model_.Separates(CharacterBefore(word, mark).code, kSpaceMark)) continue;
    EncodeCached(word.substr(done, mark - done), ids);
    done = mark;
  }
  EncodeCached(word.substr(done), ids);
}

void WordEncoder::EncodeCached(std::string_view word, std::vector<int32_t>& ids) {
  CachedWord& cached = cache_[std::hash<std::string_view>{}(word) % kCachedWords];
  if (word == std::string_view(cached.bytes.data(), cached.size)) {
    for (const int32_t id : std::span(cached.ids).first(cached.id_count)) ids.push_back(id);
    return;
  }
  const size_t before = ids.size();
  EncodeUncached(word, ids);
  const auto added = std::span(ids).subspan(before);
  if (word.size() <= cached.bytes.size() && added.size() <= cached.ids.size()) {
    cached.size = static_cast<uint8_t>(word.size());
    cached.id_count = static_cast<uint8_t>(added.size());
    std::ranges::copy(word, cached.bytes.begin());
    std::ranges::copy(added, cached.ids.begin());
  }
}

void WordEncoder::EncodeUncached(std::string_view word, std::vector<int32_t>& ids) {
  if (!model_.whole_words.empty()) {
    const auto whole = model_.whole_words.find(std::string(word));
    if (whole != model_.whole_words.end()) {
      ids.push_back(whole->second);
      return;
    }
  }
  const size_t before = ids.size();
  for (size_t window = kWindowLeaves; !EncodeInWindows(word, window, ids); window *= 4) {
    ids.resize(before);
  }
}

// A row of tokens is a word's encoding if each two neighbours are the encoding of their own text.
// So the next window starts with a token from well before this one's end, and if that token comes
// out the same again, the two windows' tokens fit together. Returns false if it does not.
bool WordEncoder::EncodeInWindows(std::string_view word, size_t window, std::vector<int32_t>& ids) {
  leaves_.clear();
  bool after_unknown = false;
  std::optional<std::pair<int32_t, size_t>> overlap;  // That token's id, and its leaves.
  const auto end_of = [&](size_t symbol) {
    return symbols_[symbol].next < 0 ? symbols_.size() : static_cast<size_t>(symbols_[symbol].next);
  };
  for (size_t position = 0;;) {
    while (position < word.size() && leaves_.size() < window) {
      position += AddLeaves(word, position, after_unknown);
    }
    MergeLeaves();
    if (overlap && *overlap != std::pair(symbols_[0].id, end_of(0))) return false;
    const size_t settled = position == word.size() ? symbols_.size() : window - window / 8;
    size_t symbol = 0;
    for (; symbol < symbols_.size() && end_of(symbol) <= settled; symbol = end_of(symbol)) {
      ids.push_back(symbols_[symbol].id);
    }
    if (position == word.size()) return true;
    if (symbol == 0) return false;
    overlap.emplace(symbols_[symbol].id, end_of(symbol) - symbol);
    leaves_.erase(leaves_.begin(), leaves_.begin() + static_cast<std::ptrdiff_t>(symbol));
  }
}

size_t WordEncoder::AddLeaves(std::string_view word, size_t position, bool& after_unknown) {
  const auto [code, size] = CharacterAt(word, position);
  const auto add = [&, code = code](int32_t id) {
    const bool unknown = id == BpeModel::kNoId;
    if (unknown && !model_.unknown_id) RefuseCharacter(code);
    if (!unknown || !after_unknown || !model_.fuse_unknown) {
      leaves_.push_back(unknown ? *model_.unknown_id : id);
    }
    after_unknown = unknown;
  };
  if (model_.of_characters) {
    const auto found = model_.character_ids.find(code);
    // With an unknown token there are no bytes to fall back on.
    if (found != model_.character_ids.end() || model_.unknown_id) {
      add(found == model_.character_ids.end() ? BpeModel::kNoId : found->second);
      return size;
    }
  }
  for (const char byte : word.substr(position, size)) {
    add(model_.byte_ids[static_cast<uint8_t>(byte)]);
  }
  return size;
}

void WordEncoder::MergeLeaves() {
  symbols_.clear();
  for (const int32_t id : leaves_) {
    const auto position = static_cast<int32_t>(symbols_.size());
    symbols_.push_back({id, position - 1, position + 1});
  }
  symbols_.back().next = -1;
  for (int32_t position = 0; position < std::ssize(symbols_); ++position) Propose(position);
  while (!candidates_.empty()) {
    std::ranges::pop_heap(candidates_, std::greater{});
    const Candidate best = candidates_.back();
    candidates_.pop_back();
    const BpeModel::Merge* merge = MergeAt(best.position);
    if (merge == nullptr || merge->id != best.id) continue;  // A neighbour has changed since.

    Symbol& left = symbols_[best.position];
    Symbol& right = symbols_[left.next];
    left.id = best.id;
    left.next = right.next;
    right.id = BpeModel::kNoId;
    if (left.next >= 0) symbols_[left.next].previous = best.position;
    if (left.previous >= 0) Propose(left.previous);
    Propose(best.position);
  }
}

const BpeModel::Merge* WordEncoder::MergeAt(int32_t position) const {
  const Symbol& left = symbols_[position];
  if (left.id == BpeModel::kNoId || left.next < 0) return nullptr;
  const auto merge = model_.merges.find(PairKey(left.id, symbols_[left.next].id));
  return merge == model_.merges.end() ? nullptr : &merge->second;
}

void WordEncoder::Propose(int32_t position) {
  if (const BpeModel::Merge* merge = MergeAt(position)) {
    candidates_.push_back({merge->rank, position, merge->id});
    std::ranges::push_heap(candidates_, std::greater{});
  }
}

}  // namespace ablate
