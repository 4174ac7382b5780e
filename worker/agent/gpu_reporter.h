#pragma once

#include <string>
#include <thread>
#include <vector>

#include "worker/agent/coordinator_link.h"

namespace ablate {

// Tells the coordinator every few seconds how busy these GPUs are, until the thread that it returns
// is destroyed. Without GPUs it starts none. No failure of it touches the worker's runs.
std::jthread StartGpuReporter(Link& link, const WorkerIdentity& worker,
                              const std::vector<std::string>& gpus);

}  // namespace ablate
