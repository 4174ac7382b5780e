#include "server/slurm/job_folder.h"

#include <algorithm>
#include <format>
#include <fstream>
#include <random>
#include <set>

#include "common/base/digest/digest.h"
#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/format_version.h"
#include "common/base/json.h"
#include "common/base/ownership.h"
#include "common/base/text/spelling.h"
#include "common/rpc/artifact_names.h"
#include "server/slurm/job_script.h"

namespace ablate::slurm {
namespace {

namespace fs = std::filesystem;

constexpr int kIdentityFormat = 1;
constexpr std::streamoff kLogTailBytes = 16 << 10;
constexpr size_t kQuotedBytes = 400;

void MakeFolder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) {
    throw BadInput(
        std::format("{}: cannot make this folder: {}", path.string(), failure.message()));
  }
}

// With the path, so that a copy of the folder leaves the original's jobs alone.
std::string FamilyOf(const fs::path& dir) {
  const fs::path file = dir / "slurm" / "identity.json";
  if (!fs::exists(file)) {
    MakeFolder(file.parent_path());
    std::random_device random;
    const Json fresh = {{"format", kIdentityFormat},
                        {"id", std::format("{:08x}{:08x}", random(), random())}};
    WriteFileAtomically(file, DumpJson(fresh, 2) + "\n");
  }
  Json kept = ReadJsonFile(file);
  RefuseNewerFormat(kept, "format", kIdentityFormat, file.string());
  if (!kept.is_object() || kept["format"] != kIdentityFormat || !kept["id"].is_string()) {
    throw BadInput(std::format("{}: not of format {}; cancel this coordinator's jobs and remove it",
                               file.string(), kIdentityFormat));
  }
  return "ablate-" + DigestOf(kept["id"].get<std::string>() + dir.string()).substr(0, 10);
}

}  // namespace

JobFolder::JobFolder(const Config& config, const fs::path& dir)
    : family_(FamilyOf(dir)),
      path_(config.folder.empty() ? dir / "slurm" : config.folder / family_),
      arguments_(SbatchOptions(config, path_)) {
  const fs::path script_file = path_ / "workers.sbatch";
  // The script is written first, so what is there without it is someone else's.
  if (!fs::exists(script_file) || !ReadFile(script_file).starts_with(kJobScriptStart)) {
    for (const fs::path& own : {script_file, path_ / kWorkerConnectFile, path_ / kWorkersFolder}) {
      RefuseIfPresent(own);
    }
  }
  MakeFolder(path_ / kLogsFolder);
  const std::string script = JobScript(config, path_);
  WriteFileAtomically(script_file, script, 0600);
  MakeFolder(path_ / kUnreportedFolder);
  MakeFolder(path_ / kWorkersFolder);
  WriteFileAtomically(path_ / kWorkerConnectFile, ReadFile(dir / kWorkerConnectFile), 0600);
  job_name_ = std::format("{}-{}", family_, DigestOf(script + Join(arguments_, "\n")).substr(0, 6));
  arguments_.insert(arguments_.end(), {"--job-name=" + job_name_, script_file.string()});
}

std::string JobFolder::QuoteLog(JobId job) const {
  const fs::path file = path_ / kLogsFolder / std::format("{}.log", job);
  std::ifstream log(file, std::ios::ate);
  if (!log) {
    return std::format(
        "Job {} left no log. If it started, its nodes may not see {}; set `folder` to one that "
        "they do.",
        job, path_.string());
  }
  log.seekg(std::max<std::streamoff>(0, std::streamoff(log.tellg()) - kLogTailBytes));
  std::string last;
  for (std::string line; std::getline(log, line);) {
    // These mostly add no more than that a task has ended.
    const bool from_slurm = line.starts_with("srun: ") || line.starts_with("slurmstepd");
    if (!Trim(line).empty() && (last.empty() || !from_slurm)) last = line;
  }
  if (last.empty()) return std::format("Its log, {}, is empty.", file.string());
  last.resize(std::min(last.size(), kQuotedBytes));
  return std::format("Its log, {}, says: {}", file.string(),
                     IsPrintable(last) ? last : Escape(last));
}

void JobFolder::Tidy(std::span<const Job> jobs) const {
  std::set<std::string> alive;
  for (const Job& job : jobs) {
    if (job.phase != JobPhase::kEnded) alive.insert(std::to_string(job.id));
  }
  std::error_code ignored;  // The next round tries again.
  for (const auto& entry : fs::directory_iterator(path_ / kWorkersFolder, ignored)) {
    const std::string name = entry.path().filename();
    const bool of_a_job = name.find_first_not_of("0123456789") == std::string::npos;
    if (of_a_job && !alive.contains(name)) fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace ablate::slurm
