#include "client/access/local_service.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <format>
#include <fstream>
#include <thread>
#include <utility>

#include "client/access/source.h"
#include "client/render/note.h"
#include "common/base/error.h"
#include "server/metrics/exporter.h"
#include "server/service/folder_files.h"
#include "worker/agent/worker_folder.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kCheckInterval{5};
constexpr std::chrono::seconds kExitPatience{10};

// The file is replaced as a whole, so a new inode means that it has been written. 0 if it is
// absent.
ino_t InodeOf(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string LastLineFrom(const fs::path& log, uint64_t start) {
  std::ifstream stream(log);
  stream.seekg(static_cast<std::streamoff>(start));
  std::string last;
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty()) last = line;
  }
  constexpr std::string_view kPrefix = "ablate: ";
  return last.starts_with(kPrefix) ? last.substr(kPrefix.size()) : last;
}

}  // namespace

LocalService::Part::Part(const fs::path& dir, const std::string& command,
                         const std::vector<std::string>& options,
                         const std::map<std::string, std::string>& environment)
    : command_(command), log_(dir / (command + ".log")) {
  const Descriptor log(open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!log) ThrowSystemError("open", log_);
  log_start_ = fs::file_size(log_);
  std::vector<std::string> arguments = options;
  arguments.insert(arguments.begin(), command);
  process_.emplace(Command{.program = SiblingProgram("ablate"),
                           .arguments = std::move(arguments),
                           .environment = environment,
                           .out = log.get(),
                           .err = log.get()});
}

void LocalService::Part::CheckHealth() {
  const std::optional<ExitStatus> status = process_->Poll();
  if (!status) return;
  const std::string last_line = LastLineFrom(log_, log_start_);
  if (status->code == kExitBadInput) throw BadInput(last_line);
  const std::string cause = status->code == 0 ? "" : ": " + last_line;
  throw Error(std::format("the private `ablate {}` {}{}\nIts log is {}.", command_,
                          status->Describe(), cause, log_.string()));
}

bool LocalService::Part::Stop(StopSignals& signals, std::optional<std::chrono::seconds> patience) {
  process_->Terminate();
  const Clock::time_point deadline = patience ? Clock::now() + *patience : Clock::time_point::max();
  while (!process_->Poll() && Clock::now() < deadline &&
         signals.Check() != StopRequest::kImmediate) {
    std::this_thread::sleep_for(kCheckInterval);
  }
  process_->Kill();
  return process_->Wait().signal != SIGKILL;
}

LocalService::LocalService(fs::path dir, const std::string& sweep, const std::string& metrics)
    : dir_(std::move(dir)), lock_(TryLock(dir_, "run.lock")) {
  if (!lock_) {
    throw BadInput(std::format(
        "another `ablate run` is using {}; wait for it to end, or give this one another --dir",
        dir_.string()));
  }
  // An earlier file may lead to another coordinator, in which case this one is about to be refused.
  const ino_t earlier = InodeOf(connect_file());
  std::vector<std::string> options = {"--dir", fs::absolute(dir_), "--only-sweep=" + sweep};
  const bool loopback = metrics.empty() || server::ChooseMetricsEndpoint(metrics, dir_).loopback;
  if (!metrics.empty()) options.push_back("--metrics=" + metrics);
  server_.emplace(dir_, "server", options);
  while (InodeOf(connect_file()) == earlier) {
    server_->CheckHealth();
    std::this_thread::sleep_for(kCheckInterval);
  }
  if (metrics.empty()) return;
  Note(std::format("Metrics are at http://{}/metrics", server::MetricsAddress(dir_)));
  if (!loopback) Note(std::format("Warning: {}.", server::kOpenMetricsWarning));
}

LocalService::~LocalService() {
  for (const server::Role role : server::kRoles) {
    std::error_code ignored;  // One that stays only misleads a later command's message.
    fs::remove(server::ConnectFileIn(dir_, role), ignored);
  }
  server::RemoveMetricsFile(dir_);
}

fs::path LocalService::connect_file() const { return dir_ / kConnectFileName; }

void LocalService::StartWorker(const LocalWorker& worker) {
  std::vector<std::string> options = {"--connect", fs::absolute(connect_file()),
                                      "--dir",     fs::absolute(dir_ / "worker"),
                                      "--slots",   std::to_string(worker.slots)};
  // Within a Slurm job, it would otherwise leave by itself shortly before the job's time is up.
  options.insert(options.end(), {"--save-time", "0"});
  if (worker.runs_code) options.emplace_back("--allow-code");
  std::map<std::string, std::string> environment;
  if (!worker.uses_gpus) environment["CUDA_VISIBLE_DEVICES"] = "";
  worker_.emplace(dir_, "worker", options, environment);
}

void LocalService::CheckHealth() {
  server_->CheckHealth();
  if (worker_) worker_->CheckHealth();
}

bool LocalService::Stop(StopSignals& signals) {
  // The worker limits its own wait, by the progress of its ranks.
  const bool orderly = !worker_ || worker_->Stop(signals);
  server_->Stop(signals, kExitPatience);
  return orderly;
}

}  // namespace ablate
