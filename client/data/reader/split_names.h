#pragma once

#include <cstddef>
#include <filesystem>
#include <vector>

namespace ablate {

enum class Split { kNone, kTrain, kValidation, kTest };

struct NamedFile {
  std::filesystem::path path;
  ptrdiff_t parts_above = 0;  // So many of the path's first parts lie above what the user named.
  bool holds_tokens = false;
};

// The split that each file's name gives, or else that of the nearest folder that gives one. A word
// such as "test" occurs in ordinary names too, so a name is judged beside the others.
std::vector<Split> SplitsOf(const std::vector<NamedFile>& files);

// For each file, whether the name of a folder above it gives a split.
std::vector<bool> LieInSplits(const std::vector<NamedFile>& files);

}  // namespace ablate
