#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

namespace ablate::slurm {

// The file of `ablate server --slurm`, with its defaults filled in. docs/slurm.md has the keys.
struct Config {
  std::string partition;  // Each of these is left to Slurm if it is empty.
  std::string account;
  std::string gpu_type;
  std::string memory_per_node;
  int gpus_per_node = 0;
  int cores_per_node = 0;
  int slots_per_node = 0;
  int max_nodes = 0;
  std::chrono::seconds wall_time{0};
  std::chrono::seconds save_time{120};
  std::chrono::seconds idle_time{120};
  std::chrono::seconds start_timeout{300};
  std::chrono::seconds check_every{10};
  bool allow_code = false;
  std::vector<std::string> sbatch_options;  // Each is --NAME or --NAME=VALUE.
  std::string setup;                        // Lines of shell that a job runs first.
  std::filesystem::path folder;             // Absolute, or empty for the coordinator's own.
  std::filesystem::path program;            // The nodes' `ablate`, or empty for this one.
};

// Throws BadInput that names the file and the line.
Config ReadConfig(const std::filesystem::path& file);

}  // namespace ablate::slurm
