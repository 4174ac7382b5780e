#include "client/data/tokenizer/bpe_trainer.h"

#include <algorithm>
#include <optional>
#include <queue>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ablate {
namespace {

// The corpus's distinct words as symbols, with the count of every pair of neighbours.
class PairCounts {
 public:
  explicit PairCounts(const WordCounts& words) {
    for (const auto& [bytes, count] : words) {
      Word& word = words_.emplace_back(Word{.count = count});
      for (const char byte : bytes) word.symbols.push_back(static_cast<uint8_t>(byte));
      Add(words_.size() - 1, std::nullopt);
    }
    QueueGrownPairs();
  }

  // The most frequent pair, as a PairKey.
  std::optional<uint64_t> Best() {
    while (!queue_.empty()) {
      const Entry entry = queue_.top();
      queue_.pop();
      const int64_t count = pairs_[entry.key].count;
      if (count == entry.count) return entry.key;
      if (count > 0) queue_.push({count, entry.key});
    }
    return std::nullopt;
  }

  void Merge(uint64_t key, int32_t merged) {
    for (const size_t index : std::exchange(pairs_[key].words, {})) {
      std::vector<int32_t>& symbols = words_[index].symbols;
      for (size_t i = 1; i < symbols.size(); ++i) {
        pairs_[PairKey(symbols[i - 1], symbols[i])].count -= words_[index].count;
      }
      size_t size = 0;
      for (size_t i = 0; i < symbols.size(); ++i) {
        const bool merges = i + 1 < symbols.size() && PairKey(symbols[i], symbols[i + 1]) == key;
        symbols[size++] = merges ? merged : symbols[i];
        if (merges) ++i;
      }
      symbols.resize(size);
      Add(index, merged);
    }
    QueueGrownPairs();
  }

 private:
  struct Word {
    std::vector<int32_t> symbols;
    int64_t count = 0;
  };

  struct Pair {
    int64_t count = 0;
    std::vector<size_t> words;  // Every word that has the pair, and some that had it.
  };

  // The count is the pair's when it was queued, and so no less than its present one.
  struct Entry {
    int64_t count;
    uint64_t key;

    bool operator<(const Entry& other) const {
      return count != other.count ? count < other.count : key > other.key;
    }
  };

  // Counts a word's pairs. After a merge, only those with the `merged` symbol are new to it.
  void Add(size_t index, std::optional<int32_t> merged) {
    const auto& [symbols, count] = words_[index];
    for (size_t i = 1; i < symbols.size(); ++i) {
      const uint64_t key = PairKey(symbols[i - 1], symbols[i]);
      Pair& pair = pairs_[key];
      pair.count += count;
      if (merged && symbols[i - 1] != merged && symbols[i] != merged) continue;
      if (pair.words.empty() || pair.words.back() != index) pair.words.push_back(index);
      grown_.insert(key);
    }
  }

  void QueueGrownPairs() {
    for (const uint64_t key : std::exchange(grown_, {})) {
      if (pairs_[key].count > 0) queue_.push({pairs_[key].count, key});
    }
  }

  std::vector<Word> words_;
  std::unordered_map<uint64_t, Pair> pairs_;
  std::unordered_set<uint64_t> grown_;
  std::priority_queue<Entry> queue_;
};

}  // namespace

Merges LearnMerges(const WordCounts& words, int64_t vocabulary) {
  std::vector<std::string> tokens;  // By symbol. The end-of-text token is none.
  tokens.reserve(vocabulary);
  for (int byte = 0; byte < 256; ++byte) tokens.emplace_back(1, static_cast<char>(byte));
  std::unordered_map<std::string, int32_t> symbols;
  PairCounts counts(words);
  Merges merges;
  while (std::ssize(tokens) + 1 < vocabulary) {
    const std::optional<uint64_t> key = counts.Best();
    if (!key) break;
    const auto& [left, right] =
        merges.emplace_back(tokens[*key >> 32], tokens[static_cast<uint32_t>(*key)]);
    // Different pairs can spell one token.
    const auto [symbol, is_new] = symbols.try_emplace(left + right, tokens.size());
    if (is_new) tokens.push_back(symbol->first);
    counts.Merge(*key, symbol->second);
  }
  return merges;
}

}  // namespace ablate
