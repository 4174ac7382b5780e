#include "client/sweep/scope.h"

#include <string>

#include "client/sweep/file_keys.h"

namespace ablate::sweep {

size_t ScopedKey::rung() const {
  return std::stoul(std::string(scope.substr(kLadderScope.size())));
}

ScopedKey SplitScope(std::string_view key) {
  const auto at = [&](size_t size) { return ScopedKey{key.substr(0, size), key.substr(size)}; };
  if (key.starts_with(kGridScope)) return at(kGridScope.size());
  if (key.starts_with(kTuneScope) && FindKey(key) == nullptr) return at(kTuneScope.size());
  if (key.starts_with(kLadderScope)) {
    constexpr size_t kMostDigits = 4;
    const size_t end = key.find_first_not_of("0123456789", kLadderScope.size());
    const bool has_number = end > kLadderScope.size() && end <= kLadderScope.size() + kMostDigits &&
                            key[end] == '.' && key[kLadderScope.size()] != '0';
    return at(has_number ? end + 1 : 0);
  }
  if (!key.starts_with(kArmsScope)) return at(0);
  for (size_t dot = key.find('.', kArmsScope.size()); dot != key.npos;
       dot = key.find('.', dot + 1)) {
    const std::string word(key.substr(dot + 1, key.find('.', dot + 1) - dot - 1));
    if (IsLayoutKey(word) || word == "options" || InSettings(word + ".")) return at(dot + 1);
  }
  return at(kArmsScope.size());
}

bool IsLayoutKey(std::string_view name) {
  return name == "variant" || name == "placement" || name == "pattern";
}

}  // namespace ablate::sweep
