#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/data/tokenizer/pre_tokenizer.h"

namespace ablate {

using IdSink = std::function<void(int32_t)>;

// A token that is found in the text as it stands, before words are cut.
struct AddedToken {
  std::string content;  // Not empty.
  int32_t id = 0;
  bool single_word = false;  // Only with no word character on either side.
  bool lstrip = false;       // Swallows white space before it.
  bool rstrip = false;       // Swallows white space after it.
  bool normalized = false;   // Is looked for after normalization.
};

// Finds added tokens: the leftmost, and there the longest.
class AddedTokenMatcher {
 public:
  void Add(AddedToken token);

  // Reports the tokens and the stretches of text between them, in order.
  void Split(std::string_view text, const TextSink& on_text, const IdSink& on_token) const;

 private:
  // A trie. Index 0 is the root, and so also stands for no child.
  struct Node {
    std::vector<std::pair<char, int32_t>> children;
    std::optional<AddedToken> token;

    int32_t Child(char byte) const;
  };

  const AddedToken* LongestAt(std::string_view text) const;

  std::vector<Node> nodes_{1};
  std::array<bool, 256> starts_token_{};
};

}  // namespace ablate
