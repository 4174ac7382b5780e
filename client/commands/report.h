#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "client/access/source.h"

namespace ablate {

struct ReportOptions {
  std::string sweep;
  std::filesystem::path file;
  // The page opens with this metric, and `margin` is for it. Both default as in ResultsOptions.
  std::string metric;
  std::optional<double> margin;
  Source source;
};

// Writes one HTML file that needs nothing else, whether or not the sweep's runs have ended.
void ReportCommand(const ReportOptions& options);

}  // namespace ablate
