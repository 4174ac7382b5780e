#pragma once

#include <string>
#include <vector>

#include "client/doctor/finding.h"
#include "client/render/service_status.h"

namespace ablate::doctor {

// Judges the versions, clocks, disks and states of a service's machines. Workers that are well get
// one finding together.
Findings CheckFleet(const WorkerList& fleet, const std::vector<std::string>& notices);

}  // namespace ablate::doctor
