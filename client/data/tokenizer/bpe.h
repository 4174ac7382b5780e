#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace ablate {

// Two neighbouring ids as one key.
inline uint64_t PairKey(int32_t left, int32_t right) {
  return (static_cast<uint64_t>(left) << 32) | static_cast<uint32_t>(right);
}

struct BpeModel {
  static constexpr int32_t kNoId = -1;

  struct Merge {
    int32_t rank;  // The lowest goes first.
    int32_t id;
  };

  // A word starts as its bytes. With `of_characters` it starts as its characters, and only one
  // that the vocabulary lacks as its bytes.
  bool of_characters = false;
  std::unordered_map<char32_t, int32_t> character_ids;
  std::array<int32_t, 256> byte_ids{};         // kNoId for a byte outside the vocabulary.
  std::unordered_map<uint64_t, Merge> merges;  // By PairKey.
  // Stands for what has no id, or with `fuse_unknown` for each run of that. Without it, such text
  // is refused.
  std::optional<int32_t> unknown_id;
  bool fuse_unknown = false;
  // Words that are one token, whatever the merges say.
  std::unordered_map<std::string, int32_t> whole_words;
  // By PairKey, the characters on either side of each merge's seam, as the vocabulary spells them.
  // Nothing if a word's ids depend on more than its merges.
  std::optional<std::unordered_set<uint64_t>> seams;

  // Whether any word may be cut between these two characters without effect on its ids.
  bool Separates(char32_t left, char32_t right) const;
};

// Encodes words, and remembers short ones in a cache of fixed size. For one thread.
class WordEncoder {
 public:
  // The model must outlive the encoder.
  explicit WordEncoder(const BpeModel& model);

  // Appends the ids of a word that is not empty, in O(n log n) time and with little memory beyond
  // theirs. Throws BadInput for a character that the vocabulary cannot encode.
  void Encode(std::string_view word, std::vector<int32_t>& ids);

 private:
  struct alignas(64) CachedWord {
    uint8_t size = 0;
    uint8_t id_count = 0;
    std::array<char, 26> bytes;
    std::array<int32_t, 9> ids;
  };

  // A link of the word's list; -1 is no neighbour.
  struct Symbol {
    int32_t id;  // kNoId once merged into the previous one.
    int32_t previous;
    int32_t next;
  };

  struct Candidate {
    int32_t rank;
    int32_t position;
    int32_t id;

    auto operator<=>(const Candidate&) const = default;
  };

  void EncodeCached(std::string_view word, std::vector<int32_t>& ids);
  void EncodeUncached(std::string_view word, std::vector<int32_t>& ids);
  bool EncodeInWindows(std::string_view word, size_t window, std::vector<int32_t>& ids);
  // Appends the leaves of the character at `position`, and returns its size.
  size_t AddLeaves(std::string_view word, size_t position, bool& after_unknown);
  void MergeLeaves();
  const BpeModel::Merge* MergeAt(int32_t position) const;
  void Propose(int32_t position);

  const BpeModel& model_;
  std::vector<CachedWord> cache_;
  std::vector<int32_t> leaves_;        // The ids before any merge.
  std::vector<Symbol> symbols_;        // One for each leaf.
  std::vector<Candidate> candidates_;  // A heap with the least on top.
};

}  // namespace ablate
