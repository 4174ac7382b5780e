#pragma once

#include <string>

#include "client/render/service_status.h"

namespace ablate {

// Printable lines about the first few failed runs that the sweep lists: each one's cause, and the
// end of the log of the rank that failed. Empty if it lists none.
std::string DescribeFailures(const SweepProgress& sweep);

}  // namespace ablate
