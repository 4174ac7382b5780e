#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/render/format.h"

namespace ablate {

// As shells report a command that a signal has ended.
inline constexpr int kExitSignalBase = 128;

struct RunOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  std::filesystem::path dir = "ablate-runs";
  int slots = 0;        // 0 is one for each GPU, or as many as fit the cores.
  std::string metrics;  // HOST:PORT for Prometheus, or empty.
  bool replace = false;
  Format format = Format::kTable;
};

// Trains a sweep on a private coordinator and worker, prints its results, and returns the exit
// code. After a signal has stopped it, that is 128 and the signal's number.
int RunCommand(const RunOptions& options);

}  // namespace ablate
