#include "server/slurm/job_script.h"

#include <format>
#include <string_view>

#include "ablate/version.h"
#include "common/base/files.h"
#include "common/base/text/spelling.h"
#include "common/rpc/artifact_names.h"

namespace ablate::slurm {
namespace {

namespace fs = std::filesystem;

std::string Replaced(std::string_view text, char special, std::string_view replacement) {
  std::string result;
  for (const char& c : text) result += c == special ? replacement : std::string_view(&c, 1);
  return result;
}

std::string ShellWord(const fs::path& path) {
  return std::format("'{}'", Replaced(path.string(), '\'', R"('\'')"));
}

}  // namespace

std::vector<std::string> SbatchOptions(const Config& config, const fs::path& folder) {
  // The coordinator replaces a job that ends, if it is still needed. A later option overrides this.
  std::vector<std::string> options = {"--no-requeue"};
  std::vector<std::string> resources;
  if (config.gpus_per_node > 0) {
    resources.push_back(std::format("gpu:{}{}{}", config.gpu_type,
                                    config.gpu_type.empty() ? "" : ":", config.gpus_per_node));
  }
  constexpr std::string_view kGres = "--gres=";
  for (const std::string& option : config.sbatch_options) {
    if (option.starts_with(kGres)) {
      resources.push_back(option.substr(kGres.size()));
    } else {
      options.push_back(option);
    }
  }
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) options.push_back(std::format("--{}={}", name, value));
  };
  add("partition", config.partition);
  add("account", config.account);
  add("gres", Join(resources, ","));
  add("mem", config.memory_per_node);
  add("ntasks-per-node", "1");
  add("cpus-per-task", std::to_string(config.cores_per_node));
  add("time", std::to_string(config.wall_time / std::chrono::minutes(1)));
  add("chdir", folder.string());
  add("output", Replaced((folder / kLogsFolder).string(), '%', "%%") + "/%j.log");
  add("open-mode", "append");
  return options;
}

std::string JobScript(const Config& config, const fs::path& folder) {
  const std::string worker =
      std::format("{} worker --connect {} --device {} --slots {} --save-time {} --give-up {}{}",
                  ShellWord(config.program.empty() ? SiblingProgram("ablate") : config.program),
                  ShellWord(folder / kWorkerConnectFile), config.gpus_per_node > 0 ? "cuda" : "cpu",
                  config.slots_per_node, config.save_time.count(), config.start_timeout.count(),
                  config.allow_code ? " --allow-code" : "");
  return std::format(R"sh({6} {0} at each start of the coordinator.
set -e
{1}
# The workers stop shortly before this time, which Slurm itself sets only from version 23.02 on.
if end=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$SLURM_JOB_ID" --format=%e); then
  export SLURM_JOB_END_TIME=$end
fi
# Each worker goes on without the others. InfiniBand must lock memory, and a job inherits the
# login node's limit on that. A result that a worker cannot report is left for later jobs.
exec srun --export=ALL --cpus-per-task={2} --kill-on-bad-exit=0 --wait=0 \
  /bin/sh -c 'ulimit -S -l "$(ulimit -H -l)"
    dir=$0/$SLURM_JOB_ID/$SLURMD_NODENAME
    mkdir -p "$dir" && ln -sfn ../../../{5} "$dir/{5}" && exec "$@" --dir "$dir"' {3} \
  {4}
)sh",
                     ProductVersion(), config.setup, config.cores_per_node,
                     ShellWord(folder / kWorkersFolder), worker, kUnreportedFolder,
                     kJobScriptStart);
}

}  // namespace ablate::slurm
