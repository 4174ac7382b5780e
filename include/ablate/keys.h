#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/run_spec.h"
#include "common/base/json.h"

// A key of a spec is one row in ablate/keys/, which also declares the struct's member:
//   ABLATE_KEY(section, member, type, default, range, help, further fields of Key)
// A default may use the members above it. A constant one may be outside the range, for "unset".
namespace ablate {

struct Range {
  // A count may be typed as 2k, and a size may not. kOther is whatever the key's reader takes.
  enum class Kind { kOther, kSection, kFlag, kCount, kSize, kReal, kChoice };
  using Choices = std::vector<std::vector<std::string>>;  // Each is a name, and then its aliases.

  static Range Flag() { return {Kind::kFlag}; }
  static Range Count(double low, double high = INFINITY) { return {Kind::kCount, low, high}; }
  static Range Size(double low, double high = INFINITY) { return {Kind::kSize, low, high}; }
  static Range AtLeast(double low) { return {Kind::kReal, low}; }
  static Range Above(double low) { return {Kind::kReal, low, INFINITY, true}; }
  static Range Fraction() { return {Kind::kReal, 0, 1}; }
  static Range OneOf(const Choices& choices) { return {.kind = Kind::kChoice, .choices = choices}; }

  bool Contains(std::integral auto number) const { return Contains(static_cast<double>(number)); }
  bool Contains(double number) const;
  bool Contains(std::string_view name) const;
  // Such as "above 0", for a number or a choice.
  std::string Text() const;

  Kind kind = Kind::kOther;
  double low = 0;
  double high = INFINITY;  // Whole numbers may reach it, and real ones stay below.
  bool excludes_low = false;
  Choices choices;
};

struct Key {
  static constexpr std::string_view kRequired = "required without a preset";

  std::string_view name;  // In full, as in "train.lr".
  Range range;
  std::string_view help;        // Markdown, for docs/sweep-file.md and the editor's schema.
  std::string_view by_default;  // In words, where the member's first value does not tell.
  // For the keys of the first format alone. Any other is left out of a spec's text while it has
  // its default, so that it changes no stored run's id.
  bool always_written = false;
  bool in_sweep_file = true;   // Or else planning works it out.
  bool decides_result = true;  // Whether it is part of a run's identity; none of Execution's is.
};

// The rows of the model, the recipe and the execution, in order.
const std::vector<Key>& SpecKeys();
const Key& SpecKey(std::string_view name);

// Calls visit(key, member, default) for each key of a ModelConfig, a Recipe or an Execution, in
// order. A default sees what the calls before it have assigned.
template <typename Part>
void ForEachKey(Part& part, const auto& visit) {
#define ABLATE_KEY(section, member, ...) \
  visit(SpecKey(#section "." #member), part.member, part.default_##member());
  if constexpr (std::same_as<const Part, const ModelConfig>) {
#include "ablate/keys/model.inc"
  } else if constexpr (std::same_as<const Part, const Recipe>) {
#include "ablate/keys/recipe.inc"
  } else {
#include "ablate/keys/execution.inc"
  }
#undef ABLATE_KEY
}

}  // namespace ablate
