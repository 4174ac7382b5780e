#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/render/format.h"

namespace ablate {

struct CheckOptions {
  std::string variant;  // A name, or a path that ends in .py.
  std::filesystem::path sweep;
  std::vector<std::string> overrides;
  std::vector<std::string> options;  // Of the variant, each NAME=VALUE.
  Format format = Format::kTable;
};

// Prints what the engine finds in a variant. Returns the exit code, which is 1 if a check fails.
int CheckCommand(const CheckOptions& options);

}  // namespace ablate
