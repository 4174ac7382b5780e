#include "worker/agent/allocation.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace ablate {
namespace {

std::string_view SlurmVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Number>
std::optional<Number> PositiveSlurmVariable(const char* name) {
  const std::string_view text = SlurmVariable(name);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number <= 0) return std::nullopt;
  return number;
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
