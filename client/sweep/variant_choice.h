#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/paths.h"
#include "client/sweep/settings.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// A variant that a sweep names: built in, or from a Python file.
struct VariantChoice {
  std::string name;    // As in the manifest, or the file's name without its extension.
  std::string file;    // Empty for a built-in variant, as `source` is.
  std::string source;  // UTF-8 with no byte-order mark, and LF for every kind of line end.
  std::vector<Setting> options;
  std::vector<Axis> option_axes;

  bool is_python() const { return !file.empty(); }
  // What ModelConfig::layer_mixers calls it.
  std::string_view mixer() const;
};

bool IsPythonPath(std::string_view typed);

// The name that AddVariant would give to this text, if it is a variant at all.
std::string NameOfVariant(std::string_view typed);

// Returns its index in `variants`, to which it is added if it is new. The node has a built-in name
// or alias in any spelling, a path that ends in .py, or the name of such a file that is there
// already. A file takes the place of a built-in variant of its name. Throws BadInput.
size_t AddVariant(const Node& node, const PathFinder& paths, std::vector<VariantChoice>& variants);

}  // namespace ablate::sweep
