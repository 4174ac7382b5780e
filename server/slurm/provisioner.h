#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "server/scheduler/load.h"
#include "server/slurm/commands.h"
#include "server/slurm/config.h"
#include "server/slurm/job_folder.h"
#include "server/slurm/planner.h"

namespace ablate::slurm {

// Carries out the planner's decisions for as long as it lives, on a thread of its own, so that a
// slow Slurm holds up nothing else. Its jobs outlive it, and the next one finds them.
class Provisioner {
 public:
  // They are called on that thread.
  struct Hooks {
    std::function<server::Load()> observe;
    std::function<void(const std::vector<std::string>& problems,
                       const std::vector<std::string>& waits)>
        set_notices;
    std::function<void(std::string_view)> log;
  };

  // `dir` is the coordinator's folder, with links resolved and its connect files written.
  Provisioner(const Config& config, Commands commands, const std::filesystem::path& dir,
              Hooks hooks);

 private:
  void Run(const std::stop_token& stop);
  void Round(const std::stop_token& stop);
  void Submit(const std::vector<int>& sizes, const std::stop_token& stop);
  void Announce(const std::string& trouble);

  const Time check_every_;
  const Commands commands_;
  const JobFolder folder_;
  const Hooks hooks_;
  Planner planner_;
  std::string objection_;  // Of `sbatch --test-only` at the start, until a job is asked for.
  std::vector<std::string> notices_;
  std::jthread thread_;  // Last, so that it starts last and stops first.
};

}  // namespace ablate::slurm
