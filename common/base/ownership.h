#pragma once

#include <filesystem>
#include <format>

#include "common/base/error.h"

namespace ablate {

// For a name that ablate is about to write to or remove, and under which it has written nothing.
inline void RefuseIfPresent(const std::filesystem::path& path) {
  if (!std::filesystem::exists(std::filesystem::symlink_status(path))) return;
  throw BadInput(std::format(
      "{}: ablate did not write this, and needs the name; move it away, or use another folder",
      path.string()));
}

}  // namespace ablate
