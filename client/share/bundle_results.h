#pragma once

#include <filesystem>
#include <string>

#include "client/access/source.h"
#include "common/base/json.h"

// What a bundle says of the runs. Neither function names a host, a user or a folder.
namespace ablate {

// A list with each combination of versions and hardware that the sweep's attempts ran with.
Json VersionsOfRuns(const Reader& read, const std::string& sweep);

// Writes results.csv, runs.csv and metrics.csv.
void WriteResultTables(const Reader& read, const std::string& sweep,
                       const std::filesystem::path& folder);

}  // namespace ablate
