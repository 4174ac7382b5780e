#pragma once

#include <string>

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

struct WorkersOptions {
  Source source;
  Format format = Format::kTable;
};

void WorkersCommand(const WorkersOptions& options);

struct DrainOptions {
  std::string target;  // A worker, or else a host.
  bool undo = false;
  bool wait = false;  // Until the workers' runs have left.
  Source source;
};

void DrainCommand(const DrainOptions& options);

}  // namespace ablate
