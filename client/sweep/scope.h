#pragma once

#include <cstddef>
#include <string_view>

namespace ablate::sweep {

inline constexpr std::string_view kGridScope = "grid.";
inline constexpr std::string_view kTuneScope = "tune.";
inline constexpr std::string_view kLadderScope = "ladder.";
inline constexpr std::string_view kArmsScope = "arms.";

// A key such as train.lr may stand by itself, or after "grid.", "tune.", "arms.NAME." or
// "ladder.NUMBER.". Both parts point into the full key. The key of an arm as a whole has the scope
// "arms." and the arm's name.
struct ScopedKey {
  std::string_view scope;
  std::string_view name;

  bool in_arm() const { return scope.starts_with(kArmsScope) && scope != kArmsScope; }
  std::string_view arm() const {
    return scope.substr(kArmsScope.size(), scope.size() - kArmsScope.size() - 1);
  }
  bool in_rung() const { return scope.starts_with(kLadderScope); }
  size_t rung() const;  // From 1.
};

// An arm's name may have dots, as lr0.01 does. It ends before the first word that starts a key.
ScopedKey SplitScope(std::string_view key);

// Whether it is `variant`, `placement` or `pattern`, the keys that only an arm has.
bool IsLayoutKey(std::string_view name);

}  // namespace ablate::sweep
