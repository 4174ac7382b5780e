#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/scheduler/model.h"
#include "server/scheduler/placement.h"

namespace ablate::server {

struct LiveSweep {
  // One that is met for the first time is as paused as the sweep.
  Hold& Arm(const std::string& arm) {
    return arms.try_emplace(arm, Hold{.paused = hold.paused}).first->second;
  }

  std::string name;
  int priority = 0;
  Hold hold;
  bool may_start = true;  // See SchedulerPolicy::only_sweep.
  std::map<std::string, Hold> arms;
  std::vector<const Run*> runs;
  // These two have an element for each of the runs.
  std::vector<Suite> suites;  // See StateFor.
  std::vector<const Hold*> arm_of;
};

// A sweep's wish for a run. Where two of its arms have the run, each has its own.
struct Claim {
  const LiveSweep* sweep = nullptr;
  int64_t position = 0;

  const Suite& wanted() const { return sweep->suites[position]; }
  bool paused() const { return sweep->arm_of[position]->paused; }
  bool operator==(const Claim&) const = default;
};

// A run, and what the scheduler knows of it that does not outlive the coordinator.
struct Entry {
  // The first halving of its micro-batch on a GPU since its last checkpoint.
  struct Halving {
    Site site;
    int64_t micro_batch_before = 0;
    Execution asked;
    int64_t saved_step = 0;
    bool undone = false;
  };

  int Priority() const;
  bool MayStart() const;
  // Paused if all its claims are, and else queued.
  RunState RevivedState() const;
  // A paused claim's have to wait, unless the run was resumed for their sake.
  Suite DueEvaluations() const;
  void ForgetCrashes();

  Run run;
  std::vector<Claim> claims;  // Of the sweeps that want it, and that it does not yet fulfil.
  int listings = 0;           // The sweeps that have it, cancelled ones too.
  // When its back-off ends or, during an attempt, the wait for why its ranks lost a peer.
  std::optional<Time> wake_at;
  std::optional<Placement> promise;  // Where it starts once the runs there have saved.
  std::string jumped;  // The run that its attempt or promise went ahead of, and makes way for.
  std::optional<Halving> halving;
};

// By id. No answer or effect may depend on their order.
using Entries = std::unordered_map<std::string, Entry>;
using RunChange = std::function<void(Run&)>;

}  // namespace ablate::server
