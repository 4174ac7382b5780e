#include "worker/agent/unreported_results.h"

#include <algorithm>
#include <exception>
#include <format>
#include <string>
#include <system_error>
#include <utility>

#include "common/base/files.h"
#include "common/rpc/artifact_names.h"
#include "common/rpc/folders.h"
#include "worker/agent/log.h"

namespace ablate {

namespace fs = std::filesystem;

UnreportedResults::UnreportedResults(fs::path dir) : dir_(std::move(dir)) {
  const auto oldest = fs::file_time_type::clock::now() - kKeepFor;
  for (const std::string& run : NamesIn(dir_)) {
    std::error_code gone;
    const auto written = fs::last_write_time(dir_ / run / kRecordFile, gone);
    if (IsRunId(run) && !gone && written < oldest) fs::remove_all(dir_ / run, gone);
  }
}

void UnreportedResults::Keep(const fs::path& run_dir) const {
  const std::string run = run_dir.filename();
  try {
    if (!fs::exists(run_dir / kRecordFile) || fs::exists(dir_ / run / kRecordFile)) return;
    fs::remove_all(run_dir / kCheckpointsFolder);
    fs::create_directories(dir_);
    fs::rename(run_dir, dir_ / run);
    SyncDirectory(dir_);
    WorkerLog(std::format("run {}: keeping its result in {} for its next attempt", run,
                          (dir_ / run).string()));
  } catch (const std::exception& error) {
    WorkerLog(std::format("run {}: cannot keep its result: {}", run, error.what()));
  }
}

void UnreportedResults::HandTo(const fs::path& run_dir, int attempt) const {
  const std::string run = run_dir.filename();
  try {
    if (!fs::exists(dir_ / run / kRecordFile)) return;
    // A coordinator that has forgotten the run counts from 1, and takes no later attempt's model.
    const bool too_late = std::ranges::any_of(NamesIn(dir_ / run), [&](const std::string& name) {
      return ParseModelName(name).value_or(0) > attempt;
    });
    if (!too_late && !fs::exists(run_dir / kRecordFile)) MoveIntoRun(dir_ / run, run_dir);
    fs::remove_all(dir_ / run);
  } catch (const std::exception& error) {
    WorkerLog(std::format("run {}: cannot use the result that was kept: {}", run, error.what()));
  }
}

}  // namespace ablate
