#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "client/data/tokenizer/pattern.h"

namespace ablate {

using TextSink = std::function<void(std::string_view)>;

// What becomes of a match, under the names that tokenizer.json uses.
enum class SplitBehavior { kIsolated, kRemoved, kContiguous, kMergedWithPrevious, kMergedWithNext };

struct SplitRule {
  std::optional<Pattern> pattern;  // Without one, each numeric character is a match.
  SplitBehavior behavior = SplitBehavior::kIsolated;
  bool invert = false;
  // It cuts text into words as GPT-2, Qwen2 or Llama 3 does, which CutFinder knows about.
  bool is_known = false;
};

// What begins where a stretch of text does. kNothing is for the later part of a text that was cut.
enum class Beginning { kText, kStretch, kNothing };

// That of `part`, which points into `whole`.
inline Beginning BeginningOf(std::string_view part, std::string_view whole, Beginning of_whole) {
  return part.data() == whole.data() ? of_whole : Beginning::kStretch;
}

// Cuts text into words, which BPE encodes one by one: by each rule in turn, and then in a last
// step, as ByteLevel or Metaspace does. By default it does nothing.
struct PreTokenizer {
  // Which pieces the last step puts a space before, unless they start with one.
  enum class Prefix { kNever, kFirst, kAlways };

  std::vector<SplitRule> rules;
  bool metaspace = false;  // The last step turns spaces into kSpaceMark.
  Prefix prefix = Prefix::kNever;
  bool splits = false;  // It cuts too: before each mark, or else by GPT-2's pattern.

  // No word is empty.
  void Split(std::string_view text, Beginning beginning, const TextSink& on_word) const;
};

// For SplitRule::is_known.
bool IsKnownWordPattern(std::string_view regex);

}  // namespace ablate
