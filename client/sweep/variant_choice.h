#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/paths.h"
#include "client/sweep/settings.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// One of a sweep's `variants`: built in, or from a Python file.
struct VariantChoice {
  std::string name;    // As in the manifest, or the file's name without its extension.
  std::string file;    // Empty for a built-in variant, as `source` is.
  std::string source;  // UTF-8 with no byte-order mark, and LF for every kind of line end.
  std::vector<Setting> options;
  std::vector<Axis> option_axes;
  int64_t option_bytes = 0;  // Of their keys and longest values.

  bool is_python() const { return !file.empty(); }
  // What ModelConfig::layer_mixers calls it.
  std::string_view mixer() const;
};

// The name that ReadVariant would give to this text, if it is a variant at all.
std::string NameOfVariant(std::string_view typed);

// From a name or an alias in any spelling, or from a path that ends in .py. It has no options yet.
// Throws BadInput.
VariantChoice ReadVariant(const Node& node, const PathFinder& paths);

}  // namespace ablate::sweep
