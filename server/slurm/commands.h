#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "server/slurm/job.h"

namespace ablate::slurm {

// Slurm's programs. Each call runs one, without a shell, and blocks until it ends; it is killed
// after a minute or on `stop`.
class Commands {
 public:
  // Throws BadInput unless they are on the PATH.
  Commands();

  // This user's jobs whose names start with `family`, also those that have just ended. Throws
  // Error.
  std::vector<Job> List(const std::string& family, const std::string& current_name,
                        const std::stop_token& stop) const;
  Submitted Submit(int nodes, std::vector<std::string> arguments,
                   const std::stop_token& stop) const;
  // What Slurm would say against a job of one node, or nothing.
  std::string Objection(std::vector<std::string> arguments, const std::stop_token& stop) const;
  // Throws Error.
  void Cancel(const std::vector<JobId>& jobs, const std::stop_token& stop) const;

 private:
  std::filesystem::path sbatch_;
  std::filesystem::path squeue_;
  std::filesystem::path scancel_;
};

// Reads lines of NAME|ID|STATE|NODES|REASON. Throws Error for one of the family that is malformed.
std::vector<Job> ParseJobs(const std::string& listing, const std::string& family,
                           const std::string& current_name);

}  // namespace ablate::slurm
