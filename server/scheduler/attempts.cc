// An attempt from its start to its outcome, which follows from those of its ranks.

#include <algorithm>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

bool IsListed(const Attempt& attempt, int rank) {
  return !attempt.ranks[rank].outcome && (rank == 0 || attempt.rendezvous_port != 0);
}

bool HasListedRank(const Attempt& attempt) {
  for (int rank = 0; rank < std::ssize(attempt.ranks); ++rank) {
    if (IsListed(attempt, rank)) return true;
  }
  return false;
}

}  // namespace

const Rank* Scheduler::FindListedRank(const RankId& id) const {
  const Run* run = FindRun(id.run);
  if (run == nullptr || !run->attempt || run->attempt->number != id.attempt) return nullptr;
  const Attempt& attempt = *run->attempt;
  const bool exists = id.rank >= 0 && id.rank < std::ssize(attempt.ranks);
  return exists && IsListed(attempt, id.rank) ? &attempt.ranks[id.rank] : nullptr;
}

void Scheduler::StartAttempt(Entry& entry, const Placement& placement) {
  const bool on_gpu = placement.fleet->device == kCuda && NextExecution(entry.run).device != kCpu;
  const bool shares = on_gpu && JoinTenants(placement.ranks.front());
  Update(entry, [&](Run& run) {
    UndoDoubtfulHalving(entry, placement);
    Execution execution = NextExecution(run);
    if (execution.device == kAnyDevice) execution.device = placement.fleet->device;
    execution.threads = placement.threads;
    if (!run.has_result()) run.settled = execution;
    run.device_model = placement.fleet->device_model;
    run.state = RunState::kRunning;
    run.message.clear();
    run.attempt = Attempt{.number = ++run.attempts,
                          .execution = execution,
                          .ranks = placement.ranks,
                          .rendezvous_host = placement.rendezvous_host,
                          .evaluations = DueEvaluations(entry),
                          .shared_gpu = shares};
    int index = 0;
    for (const Rank& rank : placement.ranks) pool_.Book(rank, {run.id, run.attempts, index++});
    effects_.emplace_back(AttemptStarted{run.id, *run.attempt});
    effects_.emplace_back(AssignmentsChanged{placement.ranks.front().worker.name});
  });
}

bool Scheduler::JoinTenants(const Rank& rank) {
  const Worker& worker = *pool_.Find(rank.worker.name);
  bool found = false;
  for (const int slot : worker.offer.SlotsOf(worker.offer.SiteOf(rank.slots.front()))) {
    if (!worker.booked.contains(slot)) continue;
    Entry& tenant = runs_.at(worker.booked.at(slot).run);
    if (tenant.run.attempt->execution.device != kCuda) continue;
    Update(tenant, [](Run& run) { run.attempt->shared_gpu = true; });
    found = true;
  }
  return found;
}

void Scheduler::Handle(const RankListening& input) {
  if (input.id.rank != 0 || input.port <= 0 || FindListedRank(input.id) == nullptr) return;
  Entry& entry = runs_.at(input.id.run);
  if (entry.run.attempt->rendezvous_port != 0) return;
  Update(entry, [&](Run& run) {
    run.attempt->rendezvous_port = input.port;
    TellWorkers(*run.attempt);
  });
}

// The commonest input that changes anything. Only the index of witnesses depends on what it
// changes, so it does without Update.
void Scheduler::Handle(const RankAdvanced& input) {
  if (input.id.rank != 0 || FindListedRank(input.id) == nullptr) return;
  Entry& entry = runs_.at(input.id.run);
  Run& run = entry.run;
  if (run.has_result()) return;
  const int64_t step = std::min(input.step, run.steps);
  const bool saved = input.saved_step > run.saved_step;
  if (step == run.step && !saved) return;
  run.step = step;
  std::vector<Crash> crashed_on;
  if (saved) {
    IndexAsWitness(run, false);
    run.saved_step = input.saved_step;
    run.crashes = 0;
    crashed_on.swap(run.crashed_on);
  }
  effects_.emplace_back(RunChanged{run, run.state});
  if (saved) CreditProgress(run.attempt->ranks, crashed_on);
}

void Scheduler::Handle(const RankFinished& input) {
  if (FindListedRank(input.id) == nullptr) return;
  Entry& entry = runs_.at(input.id.run);
  const std::vector<Rank> ranks = entry.run.attempt->ranks;
  const std::vector<Crash> before = entry.run.crashed_on;
  Update(entry, [&](Run& /*run*/) { FinishRank(entry, input); });
  if (entry.run.result_attempt == input.id.attempt) CreditProgress(ranks, before);
  const std::vector<Crash>& after = entry.run.crashed_on;
  if (after.size() > before.size() && !after.back().counts) {
    SetAside(Site(after.back().site), input.report.message);
  }
}

void Scheduler::FinishRank(Entry& entry, const RankFinished& input) {
  Run& run = entry.run;
  const Finished& report = input.report;
  const int index = input.id.rank;
  switch (report.outcome) {
    case Outcome::kSucceeded:
    case Outcome::kDiverged:
      if (index != 0) break;
      if (run.has_result()) {
        EndIncomplete(entry, input.id);
      } else {
        EndTraining(entry, report);
      }
      return;
    case Outcome::kInterrupted:
      // Rank 0 may still be saving, unless the gang never got as far as a step.
      if (index == 0 || report.step == 0) {
        EndInterrupted(entry, report.message, index);
        return;
      }
      StopAttempt(run, "");
      break;
    case Outcome::kPeerLost:
      AwaitCause(entry, input);
      break;
    case Outcome::kOutOfMemory:
    case Outcome::kRefused:
    case Outcome::kCrashed:
      EndBadly(entry, input);
      return;
  }

  Rank& rank = run.attempt->ranks[index];
  rank.outcome = report.outcome;
  pool_.Release(rank);
  effects_.emplace_back(AssignmentsChanged{rank.worker.name});
  if (!HasListedRank(*run.attempt)) EndWithoutCause(entry);
}

// Even if it was cancelled a moment ago: the work is done.
void Scheduler::EndTraining(Entry& entry, const Finished& report) {
  Run& run = entry.run;
  EndAttempt(entry, OutcomeName(report.outcome), report.message, 0);
  ForgetCrashes(entry);
  run.result_attempt = run.attempts;
  run.step = std::min(report.step, run.steps);
  run.message = report.message;
  if (report.outcome == Outcome::kDiverged) run.state = RunState::kDiverged;
  effects_.emplace_back(ResultReached{run.id, report});
  DropFulfilledClaims(entry);
}

void Scheduler::StopAttempt(Run& run, const std::string& why) {
  if (std::exchange(run.attempt->stop, true)) return;
  run.message = why;
  TellWorkers(*run.attempt);
}

void Scheduler::EndAttempt(Entry& entry, std::string_view outcome, const std::string& message,
                           int rank) {
  Run& run = entry.run;
  for (const Rank& each : run.attempt->ranks) {
    if (!each.outcome) pool_.Release(each);
  }
  TellWorkers(*run.attempt);
  effects_.emplace_back(
      AttemptEnded{run.id, run.attempt->number, std::string(outcome), message, rank});
  run.attempt.reset();
  run.message.clear();
  if (run.state == RunState::kRunning) run.state = RunState::kQueued;
  entry.wake_at.reset();
}

void Scheduler::EndInterrupted(Entry& entry, const std::string& message, int rank) {
  const std::string why = entry.run.message.empty() ? message : entry.run.message;
  EndAttempt(entry, OutcomeName(Outcome::kInterrupted), why, rank);
}

void Scheduler::TellWorkers(const Attempt& attempt) {
  std::set<std::string_view> told;
  for (const Rank& rank : attempt.ranks) {
    if (!rank.outcome && told.insert(rank.worker.name).second) {
      effects_.emplace_back(AssignmentsChanged{rank.worker.name});
    }
  }
}

}  // namespace ablate::server
