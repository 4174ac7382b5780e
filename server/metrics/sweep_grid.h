#pragma once

#include <filesystem>
#include <string>

#include "ablate/v1/monitor_service.pb.h"

// The part of `ablate watch` that is stored. It is read through a connection of its own, so it
// needs no coordinator and holds up none.
namespace ablate::server {

// Throws NotFound if there is no such sweep, and else as QueryDatabase does.
v1::WatchedSweep ReadSweepGrid(const std::filesystem::path& dir, const std::string& sweep);

// The sweep that was submitted last. Empty if there is none.
std::string LatestSweep(const std::filesystem::path& dir);

}  // namespace ablate::server
