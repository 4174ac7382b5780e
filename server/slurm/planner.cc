#include "server/slurm/planner.h"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include "server/slurm/duration.h"

namespace ablate::slurm {
namespace {

using server::WorkerSummary;

// So that a large sweep does not flood Slurm, and jobs that die at start show before the rest.
constexpr size_t kSubmissionsInRound = 16;

constexpr std::string_view kNoProgress =
    "any run had saved or finished; if it ran out of time, raise wall_time or save_time";

bool IsBusy(const WorkerSummary* worker) { return worker->busy_slots > 0; }
bool IsStopping(const WorkerSummary* worker) { return worker->offer.draining; }

std::string CountOf(int64_t count, std::string_view noun) {
  return std::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

Planner::Planner(Config config) : config_(std::move(config)) {}

Decision Planner::Decide(Time now, std::span<const Job> jobs, const server::Load& load) {
  now_ = now;
  progress_ = load.progress;
  queued_ = load.queued;
  TakeList(jobs);

  std::map<std::string, Workers> workers;
  bool has_work = !queued_.empty();
  for (const WorkerSummary& worker : load.workers) {
    // Just after a restart it has runs, and has not said in which job. That lasts a lease at most.
    if (worker.offer.slots == 0) return {};
    workers[worker.offer.allocation].push_back(&worker);
    has_work = has_work || IsBusy(&worker);
  }
  if (!has_work) {
    refusals_.clear();
    silence_.reset();
    failures_ = {};
  }

  std::vector<JobRoom> rooms;
  for (auto& [id, tracked] : jobs_) {
    const Workers& own = workers[std::to_string(id)];
    Follow(tracked, own);
    rooms.push_back(RoomOf(tracked, own));
  }
  // Work gathers on the jobs that are furthest along, so that the others can go.
  std::ranges::stable_sort(rooms, {}, [&](const JobRoom& room) {
    return std::pair(!room.busy, !jobs_.at(room.job).started);
  });
  const Fit fit = FitRuns(config_, queued_, rooms, BarredSizes());
  ReleaseUnneeded(rooms, fit);

  Decision decision{.submit = fit.missing};
  decision.submit.resize(
      std::min(fit.missing.size(), failures_.rounds > 0 ? 1 : kSubmissionsInRound));
  for (const auto& [id, tracked] : jobs_) {
    if (!tracked.released.empty() && tracked.job.phase != JobPhase::kEnding) {
      decision.cancel.push_back({id, tracked.released});
    }
  }
  return decision;
}

void Planner::NoteSubmission(Time now, int nodes, const Submitted& answer) {
  silence_.reset();
  switch (answer.kind) {
    case Submitted::Kind::kAccepted:
      refusals_.erase(nodes);
      jobs_[answer.id] = {
          .job = {.id = answer.id, .nodes = nodes}, .last_needed = now, .progress = progress_};
      break;
    case Submitted::Kind::kRefused:
      refusals_[nodes] = {answer.message, now + kHalt};
      break;
    case Submitted::Kind::kUnanswered:
      silence_ = {answer.message, now + kSilence};
  }
}

void Planner::TakeList(std::span<const Job> jobs) {
  std::map<JobId, Tracked> listed;
  for (const Job& job : jobs) {
    const auto known = jobs_.extract(job.id);
    if (job.phase != JobPhase::kEnded) {
      Tracked& tracked = listed[job.id];
      tracked = known ? known.mapped() : Tracked{.last_needed = now_, .progress = progress_};
      tracked.job = job;
    } else if (known) {
      Judge(known.mapped(), job.state);
    }
  }
  for (auto& [id, forgotten] : jobs_) Judge(forgotten, "");
  jobs_ = std::move(listed);
}

// Of a job that has ended. `state` is empty if Slurm has forgotten it.
void Planner::Judge(Tracked& tracked, const std::string& state) {
  // The limit that Slurm refused a job for may have been on the number of jobs.
  for (auto& [nodes, refusal] : refusals_) refusal.until = now_;
  ProveIfProgressed(tracked);
  if (tracked.proven || !tracked.needed || !tracked.released.empty() || state == "PREEMPTED")
    return;
  CountFailure(tracked.job.id,
               std::format("ended{} before {}", state.empty() ? "" : " as " + state,
                           tracked.manned ? kNoProgress : "its workers had called"));
}

void Planner::Follow(Tracked& tracked, const Workers& workers) {
  if (tracked.job.outdated) tracked.released = "it has the settings of an earlier start";
  // Its workers may be newer than the list.
  if (tracked.job.phase == JobPhase::kWaiting && workers.empty()) {
    // A requeued job keeps its id, and starts afresh.
    tracked.started.reset();
    tracked.manned = tracked.proven = false;
    tracked.progress = progress_;
    return;
  }
  if (!tracked.started) tracked.started = now_;
  if (tracked.job.phase == JobPhase::kEnding) return ProveIfProgressed(tracked);
  const bool busy = std::ranges::any_of(workers, IsBusy);

  const bool overdue = now_ - *tracked.started > config_.start_timeout;
  tracked.manned = tracked.manned || std::ssize(workers) >= tracked.job.nodes ||
                   std::ranges::any_of(workers, IsStopping) || (overdue && busy);
  ProveIfProgressed(tracked);
  if (tracked.proven || busy || !tracked.released.empty()) return;
  if (tracked.manned && tracked.needed && std::ssize(workers) < tracked.job.nodes) {
    tracked.released = "it has lost workers";
    CountFailure(tracked.job.id, std::format("lost workers before {}", kNoProgress));
  } else if (overdue && !tracked.manned) {
    tracked.released = "its workers have not all called";
    CountFailure(tracked.job.id,
                 std::format("ran for {}, the start_timeout, and only {} of its {} called",
                             DurationText(config_.start_timeout), workers.size(),
                             CountOf(tracked.job.nodes, "worker")));
  }
}

// Each job vouches only once, or an old, sound one would excuse new ones for ever.
void Planner::ProveIfProgressed(Tracked& tracked) {
  if (tracked.proven || !tracked.manned || tracked.progress == progress_) return;
  tracked.proven = true;
  failures_ = {};
}

void Planner::CountFailure(JobId job, std::string cause) {
  const bool same_round = failures_.rounds > 0 && failures_.last == now_;
  failures_ = {failures_.rounds + (same_round ? 0 : 1), now_, job, std::move(cause)};
}

JobRoom Planner::RoomOf(const Tracked& tracked, const Workers& workers) const {
  const Job& job = tracked.job;
  const bool ending = job.phase == JobPhase::kEnding;
  JobRoom room{.job = job.id,
               .nodes = job.nodes,
               .busy = std::ranges::any_of(workers, IsBusy),
               .leaving = ending || !tracked.released.empty() ||
                          (tracked.manned && std::ranges::all_of(workers, IsStopping))};
  if (!tracked.released.empty()) return room;
  // One that is on its way out and may count as a failure is not replaced until that is known.
  if (room.leaving && !tracked.proven) {
    room.free_slots.assign(job.nodes, config_.slots_per_node);
    return room;
  }
  if (ending) return room;
  for (const WorkerSummary* worker : workers) {
    if (worker->state != server::WorkerState::kReady) continue;
    room.free_slots.push_back(
        std::max(0, worker->offer.slots - worker->busy_slots - worker->set_aside_slots));
  }
  if (!tracked.manned) {
    room.free_slots.insert(room.free_slots.end(), job.nodes - workers.size(),
                           config_.slots_per_node);
  }
  return room;
}

void Planner::ReleaseUnneeded(const std::vector<JobRoom>& rooms, const Fit& fit) {
  int excess = -config_.max_nodes;  // As after a restart with a lower limit.
  for (const JobRoom& room : rooms) excess += room.leaving ? 0 : room.nodes;
  for (const JobRoom& room : std::views::reverse(rooms)) {
    Tracked& tracked = jobs_.at(room.job);
    tracked.needed = room.busy || fit.needed.contains(room.job);
    if (tracked.needed) tracked.last_needed = now_;
    if (room.busy || !tracked.released.empty()) continue;
    if (fit.in_the_way.contains(room.job)) {
      tracked.released = "its nodes are needed for a job that can hold the queued runs";
    } else if (!tracked.needed && now_ - tracked.last_needed >= config_.idle_time) {
      tracked.released = "no run needs it";
    } else if (excess > 0 && !room.leaving) {
      tracked.released = "it is beyond max_nodes";
    }
    if (!tracked.released.empty() && !room.leaving) excess -= room.nodes;
  }
}

std::set<int> Planner::BarredSizes() const {
  const bool all = (silence_ && now_ < silence_->until) ||
                   (failures_.rounds >= kFailuresToHalt && now_ < failures_.last + kHalt);
  std::set<int> sizes;
  for (const server::Need& need : queued_) {
    const int nodes = NodesFor(config_, need);
    const auto refusal = refusals_.find(nodes);
    if (all || (refusal != refusals_.end() && now_ < refusal->second.until)) sizes.insert(nodes);
  }
  return sizes;
}

std::vector<std::string> Planner::Waits() const {
  std::map<std::string, int> waiting;
  for (const auto& [id, tracked] : jobs_) {
    const Job& job = tracked.job;
    if (tracked.started || !tracked.released.empty() || job.state.empty()) continue;
    waiting[job.reason.empty() ? job.state : job.reason] += job.nodes;
  }
  std::vector<std::string> notices;
  notices.reserve(waiting.size());
  for (const auto& [reason, nodes] : waiting) {
    notices.push_back(
        std::format("Slurm has yet to grant {}: {}.", CountOf(nodes, "node"), reason));
  }
  return notices;
}

std::vector<std::string> Planner::Problems() const {
  constexpr std::string_view kRemedy =
      "Mend that and restart the coordinator, or else it tries again in an hour.";
  std::vector<std::string> notices;
  std::map<std::string, int64_t> never;
  std::set<int> sizes;
  for (const server::Need& need : queued_) {
    sizes.insert(NodesFor(config_, need));
    if (const std::string why = WhyNever(config_, need); !why.empty()) never[why] += need.runs;
  }
  notices.reserve(never.size());
  for (const auto& [why, runs] : never) {
    notices.push_back(
        std::format("No Slurm job could ever take {}: {}.", CountOf(runs, "queued run"), why));
  }
  for (const auto& [nodes, refusal] : refusals_) {
    if (!sizes.contains(nodes)) continue;
    notices.push_back(std::format("Slurm refused a job of {}: {}. {}", CountOf(nodes, "node"),
                                  refusal.message, kRemedy));
  }
  if (silence_) notices.push_back(std::format("Slurm does not answer: {}.", silence_->message));

  if (failures_.rounds >= kFailuresToHalt) {
    notices.push_back(
        std::format("Slurm jobs keep failing, so no more are submitted. Job {} {}. {}",
                    failures_.job, failures_.cause, kRemedy));
  } else if (failures_.rounds > 0) {
    notices.push_back(std::format("Slurm job {} {}.", failures_.job, failures_.cause));
  }
  return notices;
}

std::optional<JobId> Planner::failed_job() const {
  return failures_.rounds > 0 ? std::optional(failures_.job) : std::nullopt;
}

}  // namespace ablate::slurm
