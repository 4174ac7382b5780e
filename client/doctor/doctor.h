#pragma once

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate::doctor {

struct DoctorOptions {
  Source source;
  int ranks = 0;  // Of the trial gang; 0 spans the idle workers.
  int timeout_seconds = 120;
  Format format = Format::kTable;
};

// Checks this host and, if the source has one, its coordinator and workers. Returns the exit code,
// which is a failure if it found a problem.
int DoctorCommand(const DoctorOptions& options);

}  // namespace ablate::doctor
