#pragma once

#include <chrono>
#include <filesystem>
#include <vector>

#include "common/base/process.h"
#include "worker/agent/assignment.h"
#include "worker/agent/hardware.h"

namespace ablate {

// The `ablate-engine` beside this program. Throws Error if there is none.
std::filesystem::path FindEngine();

// What is the same for all the engines of a worker.
struct EngineSettings {
  std::filesystem::path program;
  std::filesystem::path proofs;  // Where they remember which checks of their kernels have passed.
  std::chrono::seconds hang_timeout{};
};

// Writes the assignment to `spec_file` and returns the command that runs it on its slot.
// `evaluations` are the files of its digests. Throws BadInput for an assignment that this worker
// can never carry out.
Command PrepareEngineCommand(const EngineSettings& engine, const Assignment& assignment,
                             const Slots& slots, const std::filesystem::path& spec_file,
                             const std::vector<std::filesystem::path>& evaluations = {});

}  // namespace ablate
