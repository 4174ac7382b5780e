#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "server/slurm/config.h"

// What a job is made of. `folder` is one that the nodes see too; neither holds a token.
namespace ablate::slurm {

inline constexpr std::string_view kJobScriptStart = "#!/bin/bash\n# Written by ablate";
inline constexpr const char* kWorkerConnectFile = "connect-worker.json";
inline constexpr const char* kLogsFolder = "logs";        // Holds JOB.log.
inline constexpr const char* kWorkersFolder = "workers";  // Holds JOB/NODE/.

// All but the job's name and its number of nodes.
std::vector<std::string> SbatchOptions(const Config& config, const std::filesystem::path& folder);

// Starts a worker on each of the job's nodes.
std::string JobScript(const Config& config, const std::filesystem::path& folder);

}  // namespace ablate::slurm
