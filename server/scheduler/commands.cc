// What users ask of sweeps and runs.

#include <algorithm>
#include <unordered_set>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

// What earlier attempts chose stands, but for the settings that the user has changed.
void Ask(Run& run, const Execution& asked) {
  const auto follow = [&](auto setting) {
    if (asked.*setting != run.asked.*setting) run.settled.*setting = asked.*setting;
  };
  const Execution before = run.settled;
  follow(&Execution::micro_batch);
  follow(&Execution::checkpoint_every);
  follow(&Execution::ranks);
  follow(&Execution::threads);
  follow(&Execution::device);
  follow(&Execution::recompute);
  // The rounding changes anyway, and the old share of the cores might fit no worker now.
  if (run.settled.ranks != before.ranks || run.settled.device != before.device) {
    run.settled.threads = asked.threads;
    run.device_model.clear();
  }
  run.asked = asked;
}

// It may still be saving.
RunState ResumedState(const Run& run) {
  return run.attempt ? RunState::kRunning : RunState::kQueued;
}

}  // namespace

void Scheduler::Handle(const SweepSubmitted& input) {
  LiveSweep& sweep = sweeps_[input.name];
  Unlist(input.name);
  const LiveSweep before = std::exchange(sweep, {.priority = input.priority});
  queue_.SetPriority(input.name, input.priority);

  SweepDefined counts = Append(input.name, input.runs);
  std::unordered_set<const Run*> dropped(before.runs.begin(), before.runs.end());
  for (const Run* run : sweep.runs) dropped.erase(run);
  counts.dropped = std::ssize(dropped);
  for (const Run* run : before.runs) FollowClaims(runs_.at(run->id));
  effects_.emplace_back(counts);
}

void Scheduler::Handle(const SweepExtended& input) {
  if (FindUncancelled(input.name) != nullptr) effects_.emplace_back(Append(input.name, input.runs));
}

SweepDefined Scheduler::Append(const std::string& name,
                               const std::vector<SweepSubmitted::Wanted>& runs) {
  LiveSweep& sweep = sweeps_.at(name);
  SweepDefined counts;
  for (const SweepSubmitted::Wanted& wanted : runs) {
    const auto [found, is_new] = runs_.try_emplace(wanted.id);
    Entry& entry = found->second;
    ++(is_new ? counts.added : counts.reused);
    ++entry.listings;
    sweep.suites.push_back(wanted.evaluations);
    Update(entry, [&](Run& run) {
      if (Fulfils(run, wanted.evaluations)) {
        if (entry.claims.empty() && !run.attempt) DropFulfilledClaims(entry);
        return;
      }
      entry.claims.push_back({name, std::ssize(sweep.runs)});
      if (sweep.paused && entry.claims.size() > 1) return;  // It is the other sweeps' affair.
      run.id = wanted.id;
      run.steps = wanted.steps;
      run.needs_code = wanted.needs_code;
      Ask(run, wanted.execution);
      if (HasEnded(run.state)) ForgetCrashes(entry);
      run.state = sweep.paused ? RunState::kPaused : ResumedState(run);
    });
    sweep.runs.push_back(&entry.run);
  }
  // The slots that are being cleared for less urgent runs are open to this sweep.
  while (!promised_.empty() && promised_.rbegin()->first.first < sweep.priority) {
    Reconsider(*promised_.rbegin()->second);
  }
  return counts;
}

void Scheduler::Handle(const RemoveSweep& input) {
  if (!sweeps_.contains(input.name)) return;
  Unlist(input.name);
  for (const Run* run : sweeps_.at(input.name).runs) FollowClaims(runs_.at(run->id));
  sweeps_.erase(input.name);
  queue_.RemoveSweep(input.name);
  effects_.emplace_back(SweepRemoved{input.name});
}

void Scheduler::Handle(const CancelSweep& input) {
  LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep == nullptr) return;
  sweep->cancelled = true;
  effects_.emplace_back(SweepCancelled{input.name});
  for (const Run* run : sweep->runs) {
    Entry& entry = runs_.at(run->id);
    DropClaim(entry, input.name);
    FollowClaims(entry);
  }
}

void Scheduler::Handle(const CancelRun& input) {
  if (runs_.contains(input.id)) Halt(runs_.at(input.id), RunState::kCancelled);
}

void Scheduler::Handle(const PauseSweep& input) {
  LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep == nullptr) return;
  if (!std::exchange(sweep->paused, true)) effects_.emplace_back(SweepPaused{input.name, true});
  for (const Run* run : sweep->runs) FollowClaims(runs_.at(run->id));
}

void Scheduler::Handle(const PauseRun& input) {
  if (runs_.contains(input.id)) Halt(runs_.at(input.id), RunState::kPaused);
}

void Scheduler::Handle(const ResumeSweep& input) {
  LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep == nullptr) return;
  const bool was_paused = std::exchange(sweep->paused, false);
  if (was_paused) effects_.emplace_back(SweepPaused{input.name, false});
  for (const Run* run : sweep->runs) {
    if (!IsClaimed(runs_.at(run->id), input.name)) continue;
    Handle(ResumeRun{run->id});
    // Its evaluations had no turn in an attempt that failed meanwhile.
    if (was_paused && run->has_result()) Handle(RetryRun{run->id});
  }
}

void Scheduler::Handle(const ResumeRun& input) {
  const auto found = runs_.find(input.id);
  if (found == runs_.end() || found->second.run.state != RunState::kPaused) return;
  Update(found->second, [](Run& run) { run.state = ResumedState(run); });
}

void Scheduler::Handle(const RetrySweep& input) {
  const LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep == nullptr) return;
  for (const Run* run : sweep->runs) {
    if (IsClaimed(runs_.at(run->id), input.name)) Handle(RetryRun{run->id});
  }
}

void Scheduler::Handle(const RetryRun& input) {
  const auto found = runs_.find(input.id);
  if (found == runs_.end()) return;
  Entry& entry = found->second;
  if (entry.run.state != RunState::kFailed || entry.claims.empty()) return;
  Update(entry, [&](Run& run) {
    ForgetCrashes(entry);
    run.state = RevivedState(entry);
  });
}

void Scheduler::Handle(const ForgetRuns& input) {
  for (const std::string& id : input.ids) {
    const auto found = runs_.find(id);
    if (found == runs_.end() || !IsUnwanted(found->second)) continue;
    Index(found->second, false);
    runs_.erase(found);
    effects_.emplace_back(RunForgotten{id});
  }
}

Scheduler::LiveSweep* Scheduler::FindUncancelled(const std::string& name) {
  const auto found = sweeps_.find(name);
  return found == sweeps_.end() || found->second.cancelled ? nullptr : &found->second;
}

void Scheduler::Unlist(const std::string& sweep) {
  for (const Run* run : sweeps_.at(sweep).runs) {
    Entry& entry = runs_.at(run->id);
    --entry.listings;
    DropClaim(entry, sweep);
  }
}

void Scheduler::DropClaim(Entry& entry, const std::string& sweep) {
  Update(entry, [&](Run& /*run*/) {
    std::erase_if(entry.claims, [&](const Claim& claim) { return claim.sweep == sweep; });
  });
}

bool Scheduler::IsClaimed(const Entry& entry, const std::string& sweep) {
  return std::ranges::count(entry.claims, sweep, &Claim::sweep) > 0;
}

void Scheduler::FollowClaims(Entry& entry) {
  if (entry.claims.empty()) {
    Halt(entry, RunState::kCancelled);
  } else if (RevivedState(entry) == RunState::kPaused) {
    Halt(entry, RunState::kPaused);
  }
}

void Scheduler::Halt(Entry& entry, RunState state) {
  if (HasEnded(entry.run.state)) return;
  Update(entry, [&](Run& run) {
    run.state = state;
    if (run.attempt) StopAttempt(run, "");
  });
}

void Scheduler::ForgetCrashes(Entry& entry) {
  entry.run.crashes = 0;
  entry.run.message.clear();
  entry.run.crashed_on.clear();
  if (!entry.run.attempt) entry.wake_at.reset();
}

RunState Scheduler::RevivedState(const Entry& entry) const {
  const auto is_paused = [&](const Claim& claim) { return sweeps_.at(claim.sweep).paused; };
  return std::ranges::all_of(entry.claims, is_paused) ? RunState::kPaused : RunState::kQueued;
}

bool Scheduler::IsUnwanted(const Entry& entry) { return entry.listings == 0 && !entry.run.attempt; }

}  // namespace ablate::server
