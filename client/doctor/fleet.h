#pragma once

#include <chrono>

#include "ablate/v1/sweep_service.pb.h"
#include "client/doctor/finding.h"

namespace ablate::doctor {

// Judges the versions, clocks, disks and states of a service's machines. Workers that are well get
// one finding together. `asked_at` is this host's wall clock, since 1970.
Findings CheckFleet(const v1::ListWorkersResponse& fleet, std::chrono::milliseconds asked_at,
                    std::chrono::milliseconds round_trip);

}  // namespace ablate::doctor
