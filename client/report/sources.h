#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/access/sweep_results.h"

namespace ablate {

struct SourceFile {
  std::string name;
  std::string text;
};

// What a sweep was made from, fit to be passed on.
struct Sources {
  std::vector<SourceFile> files;
  std::vector<std::string> notes;  // Sentences on what they are, and on what is left out.
};

// The sweep's file, and the Python files that these runs have trained, without secrets.
Sources ReadSources(const SweepResults& results, std::span<const StoredRun> runs);

}  // namespace ablate
