#pragma once

#include <filesystem>
#include <optional>

namespace ablate {

// The cores that the affinity mask and the cgroup's quota leave this process; at least 1.
int UsableCores(const std::filesystem::path& root = "/");

// The tightest CPU quota, in cores, of this process's cgroup and those above it, under cgroup
// version 1 or 2. `root` holds proc/ and sys/.
std::optional<double> CgroupQuota(const std::filesystem::path& root);

}  // namespace ablate
