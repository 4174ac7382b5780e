#include "ablate/keys.h"

#include <algorithm>
#include <format>

#include "common/base/error.h"

namespace ablate {

bool Range::Contains(double number) const {
  return (excludes_low ? number > low : number >= low) &&
         (kind == Kind::kReal ? number < high : number <= high);
}

bool Range::Contains(std::string_view name) const {
  return std::ranges::any_of(choices, [&](const auto& names) { return names.front() == name; });
}

std::string Range::Text() const {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : " or ") + choice.front();
  if (kind == Kind::kChoice) return names;
  std::string least = std::format("{} {}", excludes_low ? "above" : "at least", low);
  if (std::isinf(high)) return least;
  return kind == Kind::kReal ? std::format("{} and below {}", least, high)
                             : std::format("from {:.0f} to {:.0f}", low, high);
}

const std::vector<Key>& SpecKeys() {
  static const std::vector<Key> rows = [] {
#define ABLATE_KEY(section, member, Type, fallback, values, text, ...) \
  {.name = #section "." #member, .range = Range::values, .help = (text), __VA_ARGS__},
    std::vector<Key> keys = {
#include "ablate/keys/model.inc"
#include "ablate/keys/recipe.inc"
    };
    const std::vector<Key> execution = {
#include "ablate/keys/execution.inc"
    };
#undef ABLATE_KEY
    for (const Key& key : execution) keys.emplace_back(key).decides_result = false;
    return keys;
  }();
  return rows;
}

const Key& SpecKey(std::string_view name) {
  const auto found = std::ranges::find(SpecKeys(), name, &Key::name);
  if (found == SpecKeys().end()) throw Error(std::format("{} is no key of a spec", name));
  return *found;
}

}  // namespace ablate
