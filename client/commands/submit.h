#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "client/access/connection.h"
#include "client/access/source.h"
#include "client/render/format.h"
#include "client/sweep/plan.h"

namespace ablate {

// This user, with the sweep's file. A pipe is no file, and the working directory stands for it.
Origin OriginOfFile(const std::filesystem::path& file, bool replaces);

// Uploads the datasets and evaluations that the coordinator lacks, and defines the sweep. Throws
// Unreachable if the coordinator stays away for some seconds.
SubmitCounts SubmitPlan(Connection& connection, const sweep::SweepPlan& plan);

// Such as "Sweep hybrids has 15 runs: 3 reused, 12 new; 0 dropped."
std::string DescribeSubmission(const std::string& sweep, const SubmitCounts& counts);

struct SubmitOptions {
  std::filesystem::path file;
  std::vector<std::string> overrides;
  Source source;
  std::filesystem::path to_file;  // If set, the plan goes there and to no coordinator.
  bool replace = false;
  bool allow_code = false;  // Lets to_file run a Python variant.
  Format format = Format::kTable;
};

void SubmitCommand(const SubmitOptions& options);

}  // namespace ablate
