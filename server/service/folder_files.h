#pragma once

#include <filesystem>

#include "server/security/tokens.h"

// The files at the top of a coordinator's folder. It may be a project's folder too, and then have
// files of the user's own under the same names.
namespace ablate::server {

// Throws BadInput if a coordinator would overwrite a file that none of this folder has written.
void RefuseOthersFiles(const std::filesystem::path& dir, bool serves_metrics);

std::filesystem::path ConnectFileIn(const std::filesystem::path& dir, Role role);

// Leaves a file of that name alone unless a coordinator has written it.
void RemoveMetricsFile(const std::filesystem::path& dir);

}  // namespace ablate::server
