#pragma once

#include <string>

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

struct StatusOptions {
  std::string sweep;  // Empty for every sweep.
  Source source;
  Format format = Format::kTable;
};

// Prints the sweeps, or the runs of one. A folder is asked through its coordinator if it has one.
void StatusCommand(const StatusOptions& options);

}  // namespace ablate
