#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

#include "client/doctor/finding.h"

// Checks of the machine that the command runs on.
namespace ablate::doctor {

bool HasEngine();

// Whether the engine starts, can use the GPUs that the driver shows, and gets the right results
// from its kernels on each. `patience` is for one GPU in one precision.
Findings CheckDevices(std::chrono::seconds patience);

// Whether files can be stored in `dir`, or in the folder that it would be made in. Leaves no trace.
Finding CheckFolder(const std::filesystem::path& dir, bool holds_database);

Finding CheckFreeSpace(const std::string& subject, int64_t free_bytes);

}  // namespace ablate::doctor
