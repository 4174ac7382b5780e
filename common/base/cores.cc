#include "common/base/cores.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "common/base/files.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

// Version 2 writes "max" for no quota, and version 1 writes -1.
std::optional<double> QuotaOfGroup(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

int UsableCores(const fs::path& root) {
  std::vector<cpu_set_t> mask(16);  // Each holds 1,024 cores.
  const size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) != 0) ThrowSystemError("read", "the affinity mask");
  const double cores = CPU_COUNT_S(bytes, mask.data());
  // Rounded down: one throttled thread holds up all the others.
  return std::max(1, static_cast<int>(std::min(cores, CgroupQuota(root).value_or(cores))));
}

std::optional<double> CgroupQuota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty for version 2.
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    // A container sees its own group at the top of the mount, whatever the path says.
    const fs::path mount = root / "sys/fs/cgroup" / controllers;
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<double> quota = QuotaOfGroup(mount / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace ablate
