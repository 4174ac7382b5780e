#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/notes.h"
#include "client/sweep/paths.h"
#include "common/base/yaml/node.h"

namespace ablate::sweep {

// A value of a sweep's text that is a path, or ends in one.
struct PathMention {
  size_t begin = 0;  // In bytes, with any quotation marks.
  size_t end = 0;
  std::string prefix;  // What the value has before the path, as in `against: data.text=a.txt`.
};

struct SweepText {
  struct Path {
    FoundPath found;
    PathMention mention;
  };

  std::string yaml;
  std::vector<Path> paths;
};

// One file that says what a file and its --set options say together. It has no comments, and its
// paths are as they were typed. `paths` and `notes` are those that the sweep was planned with.
SweepText WriteSweepText(const std::string& name, std::vector<Entry> entries,
                         const PathFinder& paths, const Notes& notes);

// In quotes, unless YAML reads it as this text without them.
std::string YamlScalar(std::string_view text);

}  // namespace ablate::sweep
