#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/render/format.h"

namespace ablate {

struct PlanOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;  // Such as "train.lr=1e-3".
  Format format = Format::kTable;
  bool allow_code = false;  // Lets Python variants run, without which their runs have no ids.
};

// Checks a sweep file and prints its runs with their costs. It writes to the cache alone.
void PlanCommand(const PlanOptions& options);

}  // namespace ablate
