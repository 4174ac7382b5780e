#include "server/slurm/commands.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <format>
#include <set>
#include <sstream>
#include <utility>

#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/base/text/spelling.h"

namespace ablate::slurm {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kCommandTimeout{60};
constexpr size_t kMostComplaintBytes = 1000;

struct CommandResult {
  bool succeeded = false;
  bool answered = false;  // It ended by itself.
  std::string out;
  std::string complaint;  // One line, and never empty.
};

fs::path FindOnPath(std::string_view name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path == nullptr ? "" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path program = fs::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0 && !fs::is_directory(program)) {
      return fs::absolute(program);
    }
  }
  throw BadInput(std::format(
      "--slurm needs `{}`, which is not on the PATH; start the coordinator where you submit jobs",
      name));
}

// A user's defaults would hide jobs from the list or make a command wait. And if the coordinator
// is in a job itself, that one's devices and limits would pass to the new ones.
std::set<std::string> MisleadingVariables() {
  std::set<std::string> names = {"SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS",
                                 "SBATCH_ERROR", "CUDA_VISIBLE_DEVICES"};
  const bool in_job = std::getenv("SLURM_JOB_ID") != nullptr;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const bool of_job = name.starts_with("SLURM") && !name.starts_with("SLURM_CONF") &&
                        name != "SLURM_CLUSTERS" && name != "SLURM_JWT";
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || (in_job && of_job)) {
      names.emplace(name);
    }
  }
  return names;
}

std::string AsOneLine(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text.substr(0, kMostComplaintBytes));
  for (std::string line; std::getline(stream, line);) {
    std::ranges::replace(line, '\t', ' ');
    const std::string_view words = Trim(line);
    if (words.empty()) continue;
    lines.push_back(IsPrintable(words) ? std::string(words) : Escape(words));
  }
  return Join(lines, "; ");
}

CommandResult RunProgram(const fs::path& program, std::vector<std::string> arguments,
                         const std::stop_token& stop) {
  const std::string name = program.filename();
  const std::optional<ProgramOutput> output = RunToEnd(
      {.program = program, .arguments = std::move(arguments), .unset = MisleadingVariables()},
      kCommandTimeout, stop);
  if (!output) {
    return {.complaint = std::format("{} did not end within {} s", name, kCommandTimeout.count())};
  }
  const ExitStatus status = output->status;
  const std::string complaint = AsOneLine(output->err);
  return {.succeeded = status.signal == 0 && status.code == 0,
          .answered = status.signal == 0,
          .out = output->out,
          .complaint = complaint.empty() ? name + " " + status.Describe() : complaint};
}

// 0 unless the text starts with a number.
template <typename Number>
Number LeadingNumber(std::string_view text) {
  Number number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

JobPhase PhaseOf(const std::string& state) {
  static const std::set<std::string> ends = {"BOOT_FAIL", "CANCELLED", "COMPLETED",     "DEADLINE",
                                             "FAILED",    "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
                                             "REVOKED",   "TIMEOUT"};
  if (ends.contains(state)) return JobPhase::kEnded;
  if (state == "COMPLETING" || state == "STAGE_OUT") return JobPhase::kEnding;
  if (state == "RUNNING" || state == "SIGNALING" || state == "RESIZING") return JobPhase::kRunning;
  return JobPhase::kWaiting;
}

// Whether sbatch's complaint is about the way to Slurm's controller, and not about the job.
bool IsOutage(const std::string& complaint) {
  constexpr std::array kSigns = {"Unable to contact",
                                 "timed out",
                                 "Zero Bytes",
                                 "Communication",
                                 "standby mode",
                                 "Unexpected message received",
                                 "Unexpected missing socket error",
                                 "Rate limit exceeded"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return complaint.find(sign) != complaint.npos; });
}

}  // namespace

Commands::Commands()
    : sbatch_(FindOnPath("sbatch")),
      squeue_(FindOnPath("squeue")),
      scancel_(FindOnPath("scancel")) {}

std::vector<Job> Commands::List(const std::string& family, const std::string& current_name,
                                const std::stop_token& stop) const {
  const CommandResult result =
      RunProgram(squeue_,
                 {"--noheader", "--all", "--states=all", std::format("--user={}", getuid()),
                  "--format=%j|%i|%T|%D|%r"},
                 stop);
  if (!result.succeeded) throw Error(result.complaint);
  return ParseJobs(result.out, family, current_name);
}

Submitted Commands::Submit(int nodes, std::vector<std::string> arguments,
                           const std::stop_token& stop) const {
  arguments.insert(arguments.begin(), {"--parsable", std::format("--nodes={}", nodes)});
  const CommandResult result = RunProgram(sbatch_, std::move(arguments), stop);
  if (!result.succeeded) {
    const bool refused = result.answered && !IsOutage(result.complaint);
    return {.kind = refused ? Submitted::Kind::kRefused : Submitted::Kind::kUnanswered,
            .message = result.complaint};
  }
  // A site's own sbatch may print other lines first.
  const std::string_view out = Trim(result.out);
  const auto id = LeadingNumber<JobId>(out.substr(out.find_last_of("\n ") + 1));
  if (id != 0) return {.id = id};
  return {.kind = Submitted::Kind::kUnanswered, .message = "sbatch printed no job's id"};
}

std::string Commands::Objection(std::vector<std::string> arguments,
                                const std::stop_token& stop) const {
  arguments.insert(arguments.begin(), {"--test-only", "--nodes=1"});
  const CommandResult result = RunProgram(sbatch_, std::move(arguments), stop);
  return result.succeeded || !result.answered || IsOutage(result.complaint) ? "" : result.complaint;
}

void Commands::Cancel(const std::vector<JobId>& jobs, const std::stop_token& stop) const {
  // Without it, a job that has just ended is an error.
  std::vector<std::string> arguments = {"--quiet"};
  for (const JobId job : jobs) arguments.push_back(std::to_string(job));
  const CommandResult result = RunProgram(scancel_, std::move(arguments), stop);
  if (!result.succeeded) throw Error(result.complaint);
}

std::vector<Job> ParseJobs(const std::string& listing, const std::string& family,
                           const std::string& current_name) {
  std::vector<Job> jobs;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(family + "-")) continue;
    std::istringstream fields(line);
    std::string name;
    std::string id;
    std::string nodes;
    Job job;
    for (std::string* field : {&name, &id, &job.state, &nodes}) std::getline(fields, *field, '|');
    std::getline(fields, job.reason);
    job.id = LeadingNumber<JobId>(id);
    job.nodes = LeadingNumber<int>(nodes);
    job.phase = PhaseOf(job.state);
    job.reason = job.reason == "None" ? "" : AsOneLine(job.reason);
    job.outdated = name != current_name;
    const bool over = job.phase == JobPhase::kEnding || job.phase == JobPhase::kEnded;
    if (job.id == 0 || std::to_string(job.id) != id || job.nodes < (over ? 0 : 1)) {
      throw Error(std::format("squeue printed {}, which is not a job", Quote(line)));
    }
    jobs.push_back(std::move(job));
  }
  return jobs;
}

}  // namespace ablate::slurm
