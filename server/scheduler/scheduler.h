#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/scheduler/health.h"
#include "server/scheduler/load.h"
#include "server/scheduler/messages.h"
#include "server/scheduler/preemption.h"
#include "server/scheduler/run_queue.h"

namespace ablate::server {

// Decides what runs where. A pure state machine: it has no clock, socket or SQL, and the same
// inputs give the same effects. No input walks the queue, and renewing a lease or reporting
// progress costs O(log n). docs/scheduling.md has the rules. Not thread-safe.
class Scheduler {
 public:
  // Adopts the snapshot's attempts; their workers have one lease from `now` to call again.
  Scheduler(const SchedulerPolicy& policy, Snapshot snapshot, Time now);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // The caller stores the effects before it lets anyone see the new state. If it cannot, it throws
  // this scheduler away and makes another from what is stored.
  Effects Apply(Time now, const Input& input);

  const std::map<std::string, LiveSweep>& sweeps() const { return sweeps_; }
  const WorkerPool& pool() const { return pool_; }

  const Run* FindRun(const std::string& id) const;
  // In no order.
  std::vector<const Run*> AllRuns() const;
  // The run with this id, or else the first `limit` whose ids start with it, which is O(runs).
  std::vector<const Run*> RunsStartingWith(const std::string& prefix, size_t limit) const;

  // By name. O(workers).
  std::vector<WorkerSummary> Workers() const;
  // Sentences about the first few sites that are set aside.
  std::vector<std::string> Notices() const;
  // O(workers and different demands).
  Load CurrentLoad() const;
  // The worker of this name, even one that is drained and gone, or else those on this host.
  std::vector<std::string> WorkersAt(const std::string& target) const;

  // The ranks that the worker should be running, by slot. While one is listed, nothing of its
  // attempt changes but `stop` and, for rank 0, the port that it reported itself.
  std::vector<RankId> RanksOf(const WorkerId& worker) const;
  // Whether the rank is one of RanksOf(worker).
  bool IsCurrent(const WorkerId& worker, const RankId& id) const;

  // A sentence for the user about a queued run.
  std::string WhyWaiting(const Run& run) const;
  // Whether the run is queued, some workers take runs, and they could not hold it even if idle.
  bool IsInfeasible(const Run& run) const;
  // True only if both of these say the same of the two queued runs, and far cheaper than they are.
  bool WaitAlike(const Run& one, const Run& other) const;

 private:
  using Worker = WorkerPool::Worker;

  static constexpr std::string_view kLost = "lost";

  // A lost worker shows within a lease. The rest is for a poll that was on its way.
  Time WaitForCause() const { return policy_.lease * 3 / 2; }

  // scheduler.cc: the entries and their indexes.
  void Handle(const TimePassed& input);
  // The way to change an entry: it takes back its promise, keeps the indexes in step and reports
  // the change.
  void Update(Entry& entry, const RunChange& change);
  // Enters the entry in the indexes or, before it changes, takes it out.
  void Index(Entry& entry, bool present);
  void Reconsider(Entry& entry);

  // commands.cc: what users ask for.
  void Handle(const SweepSubmitted& input);
  void Handle(const SweepExtended& input);
  void Handle(const RemoveSweep& input);
  void Handle(const SteerSweep& input);
  void Handle(const SteerRun& input);
  void Handle(const ForgetRuns& input);
  LiveSweep* FindUncancelled(const std::string& name);
  // Anew, and without runs. No entry may have a claim of the old one.
  LiveSweep& Define(const std::string& name, int priority);
  SweepDefined Append(LiveSweep& sweep, const std::vector<SweepSubmitted::Wanted>& runs);
  // FollowClaims is due for each of its runs.
  void Unlist(const LiveSweep& sweep);
  void DropClaim(Entry& entry, const Claim& claim);
  // Cancels a run that no sweep wants, and pauses one that only paused sweeps want.
  void FollowClaims(Entry& entry);
  void Steer(Entry& entry, Steering action);

  // workers.cc: their coming and going.
  void Handle(const WorkerPolled& input);
  void Handle(const WorkerLeft& input);
  void Handle(const DrainWorkers& input);
  void RemoveWorker(const Worker& worker, std::string_view outcome, const std::string& cause);
  void Vacate(const Worker& worker, const std::string& why);
  void TakeBackPromises(const Worker& worker);

  // attempts.cc: from an attempt's start to its outcome.
  const Rank* FindListedRank(const RankId& id) const;
  void Handle(const RankListening& input);
  void Handle(const RankAdvanced& input);
  void Handle(const RankFinished& input);
  void StartAttempt(Entry& entry, const Placement& placement);
  // Tells the attempts on the rank's GPU that they share it. False if there are none.
  bool JoinTenants(const Rank& rank);
  // The rest of these are called within Update.
  void StopAttempt(Run& run, const std::string& why);
  void FinishRank(Entry& entry, const RankFinished& input);
  void EndTraining(Entry& entry, const Finished& report);
  void EndBadly(Entry& entry, const RankFinished& input);
  void EndWithoutCause(Entry& entry);
  void EndAttempt(Entry& entry, std::string_view outcome, const std::string& message, int rank);
  void EndInterrupted(Entry& entry, const std::string& message, int rank);
  void TellWorkers(const Attempt& attempt);

  // evaluations.cc: what follows training.
  void Handle(const RankEvaluated& input);
  // Called within Update.
  void DropFulfilledClaims(Entry& entry);

  // dispatch.cc: which run goes next.
  void Dispatch();
  void StartPromisedRuns();
  bool ServeNextRun(std::set<Demand>& stuck);
  // Stops the attempts that are in the way of the placement that it returns.
  std::optional<Placement> Preempt(const RunQueue::Head& head, const Choices& choices);

  // questions.cc
  std::string WhyNotStarted(const Entry& entry) const;

  const SchedulerPolicy policy_;
  Time now_;
  Entries runs_;
  std::map<std::string, LiveSweep> sweeps_;
  std::set<Suite> recent_suites_;  // So that runs which have come equally far share `evaluated`.
  WorkerPool pool_;
  RunQueue queue_;                   // Queued runs without a back-off or a promise.
  std::map<Demand, int64_t> needs_;  // See Load::queued. No count is 0.
  std::set<std::pair<Time, std::string>> timers_;

  // Of the input at hand.
  Effects effects_;
  bool needs_dispatch_ = false;

  Placer placer_;
  Preemption preemption_{runs_, pool_};
  Health health_;
};

}  // namespace ablate::server
