#pragma once

#include <filesystem>
#include <string>

#include "client/access/connection.h"
#include "client/sweep/plan.h"

namespace ablate {

// Names this user and the sweep's file. A pipe is no file, and the working directory stands for it.
void SignOrigin(const std::filesystem::path& file, bool replaces, Origin& origin);

// Uploads the datasets and evaluations that the coordinator lacks, and defines the sweep. Throws
// Unreachable if the coordinator stays away for some seconds.
v1::SubmitResponse SubmitPlan(Connection& connection, const sweep::SweepPlan& plan);

// Such as "Sweep hybrids has 15 runs: 3 reused, 12 new; 0 dropped."
std::string DescribeSubmission(const std::string& sweep, const v1::SubmitResponse& counts);

}  // namespace ablate
