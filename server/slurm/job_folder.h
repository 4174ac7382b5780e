#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "server/slurm/config.h"
#include "server/slurm/job.h"

namespace ablate::slurm {

// The files that a coordinator shares with its jobs, and the name by which it knows them. The name
// is on disk before any job has it, so no job's id has to be stored.
class JobFolder {
 public:
  // Writes the script, and a copy of the workers' connect file from the coordinator's `dir`.
  JobFolder(const Config& config, const std::filesystem::path& dir);

  // The name of every job of this coordinator, and of no other, starts with it.
  const std::string& family() const { return family_; }
  // It goes on with a digest of the settings.
  const std::string& job_name() const { return job_name_; }
  // Those of sbatch, without the number of nodes.
  const std::vector<std::string>& arguments() const { return arguments_; }

  // A sentence with what the job's log says of its failure.
  std::string QuoteLog(JobId job) const;
  // Removes the workers' folders of jobs that have ended.
  void Tidy(std::span<const Job> jobs) const;

 private:
  std::string family_;
  std::filesystem::path path_;
  std::string job_name_;
  std::vector<std::string> arguments_;
};

}  // namespace ablate::slurm
