#pragma once

#include <chrono>

#include "client/access/connection.h"
#include "client/doctor/finding.h"

// Tests NCCL or Gloo as a sweep would: by training a toy model for two steps on a gang.
namespace ablate::doctor {

// One gang over all the slots of each type of device whose workers are idle, or else one of `ranks`
// ranks wherever it fits. It has the lowest priority, and its sweep is removed afterwards.
Findings ProbeWorkers(Connection& connection, const v1::ListWorkersResponse& fleet, int ranks,
                      std::chrono::seconds patience);

// The same with a coordinator and a worker of its own, in a temporary folder.
Finding ProbeThisHost(int ranks, std::chrono::seconds patience);

}  // namespace ablate::doctor
