#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "common/base/files.h"

namespace ablate::test {

using Tree = std::map<std::string, std::string>;

// The content of every file under `dir`, by relative path.
inline Tree TreeOf(const std::filesystem::path& dir) {
  Tree tree;
  if (!std::filesystem::exists(dir)) return tree;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir)) {
    if (entry.is_regular_file()) tree[entry.path().lexically_relative(dir)] = ReadFile(entry);
  }
  return tree;
}

inline void Plant(const std::filesystem::path& dir, const Tree& tree) {
  for (const auto& [name, content] : tree) {
    std::filesystem::create_directories((dir / name).parent_path());
    WriteFileAtomically(dir / name, content);
  }
}

}  // namespace ablate::test
