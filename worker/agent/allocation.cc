#include "worker/agent/allocation.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "common/base/strings.h"

namespace ablate {
namespace {

std::string_view SlurmVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Number>
std::optional<Number> PositiveSlurmVariable(const char* name) {
  const std::optional<Number> number = ParseNumber<Number>(SlurmVariable(name));
  return number > 0 ? number : std::nullopt;
}

}  // namespace

std::optional<Allocation> FindAllocation() {
  Allocation allocation{.job = std::string(SlurmVariable("SLURM_JOB_ID"))};
  if (allocation.job.empty() || SlurmVariable("SLURMD_NODENAME").empty()) return std::nullopt;
  allocation.cores = PositiveSlurmVariable<int>("SLURM_CPUS_PER_TASK");
  if (!allocation.cores) allocation.cores = PositiveSlurmVariable<int>("SLURM_CPUS_ON_NODE");
  if (const auto end = PositiveSlurmVariable<uint32_t>("SLURM_JOB_END_TIME")) {
    allocation.end = std::chrono::system_clock::from_time_t(*end);
  }
  return allocation;
}

std::chrono::milliseconds TimeToWork(std::chrono::milliseconds left,
                                     std::chrono::milliseconds save_time) {
  return std::max(left - save_time, left / 2);
}

}  // namespace ablate
