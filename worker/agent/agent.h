#pragma once

#include <filesystem>
#include <string>

namespace ablate {

struct WorkerOptions {
  std::filesystem::path connect_file;
  std::filesystem::path dir;
  int slots = 0;  // 0 is one for each GPU, or without a GPU one for each core.
  // --device: cpu leaves the GPUs alone, cuda refuses to start without one, auto takes any.
  std::string device = "auto";
  // --freeze-timeout: a rank whose heartbeat has been silent for this long is killed.
  int freeze_timeout_seconds = 60;
  // --hang-timeout: so is a run whose rank 0 has finished no piece of work for this long.
  int hang_timeout_seconds = 600;
  // --allow-code: it takes runs that bring a user's Python code.
  bool allow_code = false;
  // --save-time: it stops this long before its Slurm job ends. 0 leaves that to Slurm's signals.
  int save_time_seconds = 120;
  // --give-up: it fails once it has had no answer, and nothing to run, for this long. 0 is never.
  int give_up_seconds = 0;
};

// Runs the ranks that the coordinator assigns. On SIGTERM, SIGINT, SIGHUP or SIGUSR1, and shortly
// before its Slurm job ends, it has them save, reports that, and returns; a second SIGINT kills
// them.
void RunWorker(const WorkerOptions& options);

}  // namespace ablate
