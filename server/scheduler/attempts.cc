// An attempt from its start to its outcome, which follows from those of its ranks.

#include <algorithm>
#include <format>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

constexpr const char* kLeftOut =
    "the engine left evaluations out; use one build of ablate on the coordinator and its workers";

bool IsListed(const Attempt& attempt, int rank) {
  return !attempt.ranks[rank].outcome && (rank == 0 || attempt.rendezvous_port != 0);
}

bool HasListedRank(const Attempt& attempt) {
  for (int rank = 0; rank < std::ssize(attempt.ranks); ++rank) {
    if (IsListed(attempt, rank)) return true;
  }
  return false;
}

std::string CauseOf(const Attempt& attempt, const RankFinished& input) {
  std::string cause =
      input.report.message.empty() ? "the engine gave no cause" : input.report.message;
  if (!attempt.evaluations.empty()) return "its model is stored, but evaluating failed: " + cause;
  if (attempt.ranks.size() == 1) return cause;
  return std::format("rank {} on worker {}: {}", input.id.rank,
                     attempt.ranks[input.id.rank].worker.name, cause);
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
  const bool on_gpu = placement.fleet->device == kCuda && entry.run.NextExecution().device != kCpu;
  const bool shares = on_gpu && JoinTenants(placement.ranks.front());
  Update(entry, [&](Run& run) {
    health_.UndoDoubtfulHalving(entry, placement);
    Execution execution = run.NextExecution();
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
                          .evaluations = entry.DueEvaluations(),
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
    health_.Index(run, false);
    run.saved_step = input.saved_step;
    run.crashes = 0;
    crashed_on.swap(run.crashed_on);
  }
  effects_.emplace_back(RunChanged{run, run.state});
  if (saved && health_.CreditProgress(run.attempt->ranks, crashed_on)) needs_dispatch_ = true;
}

void Scheduler::Handle(const RankFinished& input) {
  if (FindListedRank(input.id) == nullptr) return;
  Entry& entry = runs_.at(input.id.run);
  const std::vector<Rank> ranks = entry.run.attempt->ranks;
  const std::vector<Crash> before = entry.run.crashed_on;
  Update(entry, [&](Run& /*run*/) { FinishRank(entry, input); });
  if (entry.run.result_attempt == input.id.attempt) health_.CreditProgress(ranks, before);
  const std::vector<Crash>& after = entry.run.crashed_on;
  if (after.size() <= before.size() || after.back().counts) return;
  const Site site = after.back().site;
  if (health_.SetAside(site, input.report.message, now_))
    TakeBackPromises(*pool_.Find(site.worker));
}

void Scheduler::FinishRank(Entry& entry, const RankFinished& input) {
  Run& run = entry.run;
  const Finished& report = input.report;
  const int index = input.id.rank;
  switch (report.outcome) {
    case Outcome::kSucceeded:
    case Outcome::kDiverged:
      if (index != 0) break;
      if (!run.has_result()) return EndTraining(entry, report);
      // Its last evaluation would have ended the attempt, and another one would fare no better.
      return EndBadly(entry, {input.id, {.outcome = Outcome::kRefused, .message = kLeftOut}});
    case Outcome::kInterrupted:
      // Rank 0 may still be saving, unless the gang never got as far as a step.
      if (index == 0 || report.step == 0) return EndInterrupted(entry, report.message, index);
      StopAttempt(run, "");
      break;
    case Outcome::kPeerLost:
      // The first to lose a peer is the likeliest to know why, so its words are kept.
      if (entry.wake_at) break;
      entry.wake_at = now_ + WaitForCause();
      if (!run.attempt->stop) run.message = CauseOf(*run.attempt, input);
      break;
    case Outcome::kOutOfMemory:
    case Outcome::kRefused:
    case Outcome::kCrashed:
      return EndBadly(entry, input);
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
  entry.ForgetCrashes();
  run.result_attempt = run.attempts;
  run.step = std::min(report.step, run.steps);
  run.message = report.message;
  if (report.outcome == Outcome::kDiverged) run.state = RunState::kDiverged;
  effects_.emplace_back(ResultReached{run.id, report});
  DropFulfilledClaims(entry);
}

void Scheduler::EndBadly(Entry& entry, const RankFinished& input) {
  const Attempt attempt = *entry.run.attempt;
  const std::string cause = CauseOf(attempt, input);
  const bool more_is_due = !attempt.evaluations.HasAll(entry.DueEvaluations());
  EndAttempt(entry, OutcomeName(input.report.outcome), cause, input.id.rank);
  // Evaluations that were asked for meanwhile have not had their turn.
  if (entry.run.state != RunState::kQueued || more_is_due) return;
  entry.run.message = cause;
  health_.Judge(entry, attempt, input, now_);
}

// Some ranks lost a peer, and no rank or worker has turned out to be the cause.
void Scheduler::EndWithoutCause(Entry& entry) {
  Run& run = entry.run;
  const std::vector<Rank>& ranks = run.attempt->ranks;
  const auto index = static_cast<int>(std::ranges::find(ranks, Outcome::kPeerLost, &Rank::outcome) -
                                      ranks.begin());
  if (run.attempt->stop) return EndInterrupted(entry, "", index);
  const bool spans_hosts = run.attempt->rendezvous_host != kRendezvousOnOneHost;
  const std::string cause = std::format(
      "{}{}it lost touch with its peers, though none of them failed{}", run.message,
      run.message.empty() ? "" : "; ",
      spans_hosts ? ", so check that the workers can reach each other on any port" : "");
  EndAttempt(entry, OutcomeName(Outcome::kCrashed), cause, index);
  run.message = cause;
  health_.RecordCrash(entry, std::nullopt, now_);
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
