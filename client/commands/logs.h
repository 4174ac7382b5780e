#pragma once

#include <string>

#include "client/access/source.h"
#include "client/render/format.h"

namespace ablate {

inline constexpr int kAllRanks = -1;

struct LogsOptions {
  std::string run;
  int rank = kAllRanks;
  bool follow = false;  // Until the run has ended, however long the coordinator is away.
  Source source;
  Format format = Format::kTable;
};

// Prints what each attempt of a run has printed, oldest first.
void LogsCommand(const LogsOptions& options);

}  // namespace ablate
