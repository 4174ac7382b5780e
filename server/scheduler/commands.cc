// What users ask of sweeps and runs.

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

using enum Steering;

// What earlier attempts chose stands, but for the settings that the user has changed.
void Ask(Run& run, const Execution& asked) {
  const auto follow = [&](auto setting) {
    if (asked.*setting != run.asked.*setting) run.settled.*setting = asked.*setting;
  };
  const Execution before = run.settled;
#define ABLATE_KEY(section, member, ...) follow(&Execution::member);
#include "ablate/keys/execution.inc"
#undef ABLATE_KEY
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
  Unlist(sweep);
  const std::vector<const Run*> before = std::move(sweep.runs);
  SweepDefined counts = Append(Define(input.name, input.priority), input.runs);
  std::unordered_set<const Run*> dropped(before.begin(), before.end());
  for (const Run* run : sweep.runs) dropped.erase(run);
  counts.dropped = std::ssize(dropped);
  for (const Run* run : before) FollowClaims(runs_.at(run->id));
  effects_.emplace_back(counts);
}

void Scheduler::Handle(const SweepExtended& input) {
  LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep != nullptr) effects_.emplace_back(Append(*sweep, input.runs));
}

LiveSweep& Scheduler::Define(const std::string& name, int priority) {
  queue_.SetPriority(name, priority);
  const bool may_start = policy_.only_sweep.empty() || name == policy_.only_sweep;
  return sweeps_[name] = {.name = name, .priority = priority, .may_start = may_start};
}

SweepDefined Scheduler::Append(LiveSweep& sweep, const std::vector<SweepSubmitted::Wanted>& runs) {
  SweepDefined counts;
  for (const SweepSubmitted::Wanted& wanted : runs) {
    const auto [found, is_new] = runs_.try_emplace(wanted.id);
    Entry& entry = found->second;
    ++(is_new ? counts.added : counts.reused);
    ++entry.listings;
    sweep.suites.push_back(wanted.evaluations);
    const Hold& arm = *sweep.arm_of.emplace_back(&sweep.Arm(wanted.arm));
    Update(entry, [&](Run& run) {
      if (Fulfils(run, wanted.evaluations)) {
        if (entry.claims.empty() && !run.attempt) DropFulfilledClaims(entry);
        return;
      }
      // A run that is held back here is the affair of the other sweeps that have it.
      const bool is_left_alone = arm.cancelled ? !is_new : arm.paused && !entry.claims.empty();
      if (!arm.cancelled) entry.claims.push_back({&sweep, std::ssize(sweep.runs)});
      if (is_left_alone) return;
      run.id = wanted.id;
      run.steps = wanted.steps;
      run.needs_code = wanted.needs_code;
      Ask(run, wanted.execution);
      if (HasEnded(run.state)) entry.ForgetCrashes();
      run.state = arm.paused ? RunState::kPaused : ResumedState(run);
      if (arm.cancelled) run.state = RunState::kCancelled;
    });
    sweep.runs.push_back(&entry.run);
  }
  // The slots that are being cleared for less urgent runs are open to this sweep.
  const auto& promised = preemption_.promised();
  while (!promised.empty() && promised.rbegin()->first.first < sweep.priority) {
    Reconsider(*promised.rbegin()->second);
  }
  return counts;
}

void Scheduler::Handle(const RemoveSweep& input) {
  const auto removed = sweeps_.extract(input.name);
  if (!removed) return;
  Unlist(removed.mapped());
  for (const Run* run : removed.mapped().runs) FollowClaims(runs_.at(run->id));
  queue_.RemoveSweep(input.name);
  effects_.emplace_back(SweepRemoved{input.name});
}

void Scheduler::Handle(const SteerSweep& input) {
  LiveSweep* sweep = FindUncancelled(input.name);
  if (sweep == nullptr) return;
  const Steering action = input.action;
  Hold& target = input.arm.empty() ? sweep->hold : sweep->Arm(input.arm);
  std::map<const Hold*, Hold> before;  // Of all that it steers.
  bool changed = false;
  const auto steer = [&](Hold& hold) {
    if (hold.cancelled) return;
    before[&hold] = hold;
    hold.cancelled = action == kCancel;
    if (action == kPause || action == kResume) hold.paused = action == kPause;
    changed |= hold != before[&hold];
  };
  steer(target);
  if (input.arm.empty()) std::ranges::for_each(sweep->arms | std::views::values, steer);
  if (changed) effects_.emplace_back(SweepSteered{input.name, input.arm, target});

  for (size_t position = 0; position < sweep->runs.size(); ++position) {
    const auto arm = before.find(sweep->arm_of[position]);
    if (arm == before.end()) continue;
    Entry& entry = runs_.at(sweep->runs[position]->id);
    const Claim claim{sweep, static_cast<int64_t>(position)};
    if (action == kCancel) DropClaim(entry, claim);
    if (action == kCancel || action == kPause) {
      FollowClaims(entry);
    } else if (std::ranges::count(entry.claims, claim) > 0) {
      Steer(entry, action);
      // Its evaluations had no turn in an attempt that failed during the pause.
      if (arm->second.paused && entry.run.has_result()) Steer(entry, kRetry);
    }
  }
}

void Scheduler::Handle(const SteerRun& input) {
  if (runs_.contains(input.id)) Steer(runs_.at(input.id), input.action);
}

void Scheduler::Steer(Entry& entry, Steering action) {
  const RunState state = entry.run.state;
  if (action == kResume && state == RunState::kPaused) {
    Update(entry, [](Run& run) { run.state = ResumedState(run); });
  } else if (action == kRetry && state == RunState::kFailed && !entry.claims.empty()) {
    Update(entry, [&](Run& run) {
      entry.ForgetCrashes();
      run.state = entry.RevivedState();
    });
  } else if ((action == kCancel || action == kPause) && !HasEnded(state)) {
    Update(entry, [&](Run& run) {
      run.state = action == kCancel ? RunState::kCancelled : RunState::kPaused;
      if (run.attempt) StopAttempt(run, "");
    });
  }
}

void Scheduler::Handle(const ForgetRuns& input) {
  for (const std::string& id : input.ids) {
    const auto found = runs_.find(id);
    if (found == runs_.end() || found->second.listings > 0 || found->second.run.attempt) continue;
    Index(found->second, false);
    effects_.emplace_back(RunForgotten{id, found->second.run.state});
    runs_.erase(found);
  }
}

LiveSweep* Scheduler::FindUncancelled(const std::string& name) {
  const auto found = sweeps_.find(name);
  return found == sweeps_.end() || found->second.hold.cancelled ? nullptr : &found->second;
}

void Scheduler::Unlist(const LiveSweep& sweep) {
  for (int64_t position = 0; position < std::ssize(sweep.runs); ++position) {
    Entry& entry = runs_.at(sweep.runs[position]->id);
    --entry.listings;
    DropClaim(entry, {&sweep, position});
  }
}

void Scheduler::DropClaim(Entry& entry, const Claim& claim) {
  Update(entry, [&](Run& /*run*/) { std::erase(entry.claims, claim); });
}

void Scheduler::FollowClaims(Entry& entry) {
  if (entry.RevivedState() != RunState::kPaused) return;
  Steer(entry, entry.claims.empty() ? kCancel : kPause);
}

}  // namespace ablate::server
