#include "server/slurm/provisioner.h"

#include <algorithm>
#include <format>
#include <optional>
#include <utility>

#include "common/base/threads.h"

namespace ablate::slurm {
namespace {

// How often the queue is looked at, which costs Slurm nothing.
constexpr Time kGlanceInterval{1'000};
// With no job and no queued run, Slurm is asked this much less often.
constexpr int kRestFactor = 30;

Time SteadyNow() {
  return std::chrono::floor<Time>(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace

Provisioner::Provisioner(const Config& config, Commands commands, const std::filesystem::path& dir,
                         Hooks hooks)
    : check_every_(config.check_every),
      commands_(std::move(commands)),
      folder_(config, dir),
      hooks_(std::move(hooks)),
      planner_(config),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Provisioner::Run(const std::stop_token& stop) {
  hooks_.log(std::format("workers come from Slurm, in jobs named {}", folder_.job_name()));
  std::optional<Time> last_round;
  bool had_queue = false;
  std::string trouble;
  for (; !stop.stop_requested(); Rest(kGlanceInterval, stop)) {
    try {
      if (last_round) {
        const bool has_queue = !hooks_.observe().queued.empty();
        const bool news = std::exchange(had_queue, has_queue) != has_queue && !planner_.has_jobs();
        const bool rests = !has_queue && !planner_.has_jobs() && trouble.empty();
        if (!news && SteadyNow() < *last_round + check_every_ * (rests ? kRestFactor : 1)) continue;
      } else {
        objection_ = commands_.Objection(folder_.arguments(), stop);
      }
      Round(stop);
      trouble.clear();
    } catch (const std::exception& error) {
      trouble = std::format("Slurm's jobs cannot be looked after for now: {}.", error.what());
    }
    last_round = SteadyNow();
    if (!stop.stop_requested()) Announce(trouble);
  }
}

void Provisioner::Round(const std::stop_token& stop) {
  const std::vector<Job> jobs = commands_.List(folder_.family(), folder_.job_name(), stop);
  folder_.Tidy(jobs);
  const Decision decision = planner_.Decide(SteadyNow(), jobs, hooks_.observe());
  Submit(decision.submit, stop);
  std::vector<JobId> released;
  for (const auto& [job, why] : decision.cancel) {
    hooks_.log(std::format("cancelling Slurm job {}: {}", job, why));
    released.push_back(job);
  }
  if (!released.empty()) commands_.Cancel(released, stop);
}

void Provisioner::Submit(const std::vector<int>& sizes, const std::stop_token& stop) {
  for (const int nodes : sizes) {
    if (stop.stop_requested()) return;
    const Submitted answer = commands_.Submit(nodes, folder_.arguments(), stop);
    planner_.NoteSubmission(SteadyNow(), nodes, answer);
    objection_.clear();
    if (answer.kind != Submitted::Kind::kAccepted) return;
    hooks_.log(std::format("submitted Slurm job {}, of {} node{}", answer.id, nodes,
                           nodes == 1 ? "" : "s"));
  }
}

void Provisioner::Announce(const std::string& trouble) {
  try {
    std::vector<std::string> problems = planner_.Problems();
    if (const auto job = planner_.failed_job()) problems.push_back(folder_.QuoteLog(*job));
    if (!objection_.empty()) {
      problems.push_back(std::format("Slurm would refuse the workers' jobs: {}.", objection_));
    }
    if (!trouble.empty()) problems.push_back(trouble);
    std::vector<std::string> notices = planner_.Waits();
    notices.insert(notices.end(), problems.begin(), problems.end());
    if (notices == notices_) return;
    for (const std::string& notice : notices) {
      if (std::ranges::count(notices_, notice) == 0) hooks_.log(notice);
    }
    hooks_.set_notices(problems, planner_.Waits());
    notices_ = std::move(notices);
  } catch (const std::exception& error) {
    hooks_.log(std::format("cannot show Slurm's notices: {}", error.what()));
  }
}

}  // namespace ablate::slurm
