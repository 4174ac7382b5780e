#pragma once

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

// ablate gc [--dry-run] [--results]
struct GcOptions {
  bool dry_run = false;  // Lists what would go, and removes nothing.
  bool results = false;  // Also removes finished runs that no sweep holds: results and models.
  Format format = Format::kTable;
  Source source;  // Its coordinator has to run.
};

void GcCommand(const GcOptions& options);

}  // namespace ablate
