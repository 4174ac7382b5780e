#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/scheduler/load.h"
#include "server/scheduler/messages.h"
#include "server/scheduler/model.h"
#include "server/scheduler/placement.h"
#include "server/scheduler/run_queue.h"
#include "server/scheduler/slot_health.h"
#include "server/scheduler/worker_pool.h"

namespace ablate::server {

struct SchedulerPolicy {
  Time lease{30'000};
  int max_retries = 3;        // After crashes with no new checkpoint between them.
  Time first_backoff{1'000};  // Doubles with each further crash.
  // If set, only the runs of this sweep start. Other sweeps keep their state, and wait.
  std::string only_sweep;
  HealthPolicy health;
  // Slurm starts workers as runs need them, so those at hand do not show what is feasible.
  bool elastic = false;
};

// Decides what runs where. A pure state machine: it has no clock, socket or SQL, and the same
// inputs give the same effects. No input walks the queue, and renewing a lease or reporting
// progress costs O(log n). docs/scheduling.md has the rules. Not thread-safe.
class Scheduler {
 public:
  struct LiveSweep {
    bool cancelled = false;
    std::vector<const Run*> runs;
    int priority = 0;
    bool paused = false;
    std::vector<Suite> suites;  // For each of the runs. See StateFor.
  };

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

  // Those that no sweep has, not even a cancelled one, and that have no attempt. By id.
  std::vector<const Run*> UnwantedRuns() const;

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

  // The first halving of a run's micro-batch on a GPU since its last checkpoint.
  struct Halving {
    Site site;
    int64_t micro_batch_before = 0;
    Execution asked;
    int64_t saved_step = 0;
    bool undone = false;

    bool IsCurrentFor(const Run& run) const {
      return !run.has_result() && run.asked == asked && run.saved_step == saved_step;
    }
  };

  // Beside the run itself, nothing here outlives the coordinator.
  struct Entry {
    Run run;
    std::vector<Claim> claims;  // Of the sweeps that want it, and that it does not yet fulfil.
    int listings = 0;           // The sweeps that have it, cancelled ones too.
    // When its back-off ends or, during an attempt, the wait for why its ranks lost a peer.
    std::optional<Time> wake_at;
    std::optional<Placement> promise;  // Where it starts once the runs there have saved.
    std::string jumped;  // The run that its attempt or promise went ahead of, and makes way for.
    std::optional<Halving> halving;
  };

  // Attempts in the order in which they make way: those that are leaving anyway, then by priority,
  // size and worker.
  using VictimOrder = std::tuple<bool, int, int64_t, std::string, std::string>;

  static constexpr std::string_view kLost = "lost";

  // A lost worker shows within a lease. The rest is for a poll that was on its way.
  Time WaitForCause() const { return policy_.lease * 3 / 2; }

  // scheduler.cc: the entries and their indexes.
  void Handle(const TimePassed& input);
  // The way to change an entry: it takes back its promise, keeps the indexes in step and reports
  // the change.
  void Update(Entry& entry, const std::function<void(Run&)>& change);
  // Enters the entry in the indexes or, before it changes, takes it out.
  void Index(Entry& entry, bool present);
  void IndexAsWaiting(Entry& entry, bool present);
  void IndexAsVictim(Entry& entry, bool present);
  void IndexPromise(Entry& entry, bool present);
  void Reconsider(Entry& entry);
  int PriorityOf(const Entry& entry) const;
  static Execution NextExecution(const Run& run);
  // Without the wishes that may give way.
  static Demand FirmDemandOf(const Run& run);
  Demand DemandOf(const Entry& entry) const;
  bool MayStart(const Claim& claim) const;

  // commands.cc: what users ask for.
  void Handle(const SweepSubmitted& input);
  void Handle(const SweepExtended& input);
  void Handle(const RemoveSweep& input);
  void Handle(const CancelSweep& input);
  void Handle(const CancelRun& input);
  void Handle(const PauseSweep& input);
  void Handle(const PauseRun& input);
  void Handle(const ResumeSweep& input);
  void Handle(const ResumeRun& input);
  void Handle(const RetrySweep& input);
  void Handle(const RetryRun& input);
  void Handle(const ForgetRuns& input);
  LiveSweep* FindUncancelled(const std::string& name);
  SweepDefined Append(const std::string& name, const std::vector<SweepSubmitted::Wanted>& runs);
  // FollowClaims is due for each of its runs.
  void Unlist(const std::string& sweep);
  void DropClaim(Entry& entry, const std::string& sweep);
  static bool IsClaimed(const Entry& entry, const std::string& sweep);
  // Cancels a run that no sweep wants, and pauses one that only paused sweeps want.
  void FollowClaims(Entry& entry);
  void Halt(Entry& entry, RunState state);
  // Called within Update.
  static void ForgetCrashes(Entry& entry);
  // Paused if all the sweeps that want the run are, and else queued.
  RunState RevivedState(const Entry& entry) const;
  static bool IsUnwanted(const Entry& entry);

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
  void EndAttempt(Entry& entry, std::string_view outcome, const std::string& message, int rank);
  void EndInterrupted(Entry& entry, const std::string& message, int rank);
  void TellWorkers(const Attempt& attempt);

  // failures.cc: whose fault a failure is. The first six are called within Update.
  void EndBadly(Entry& entry, const RankFinished& input);
  void AnswerLackOfMemory(Entry& entry, const Attempt& attempt, const std::optional<Site>& site,
                          int64_t micro_batch);
  void UndoDoubtfulHalving(Entry& entry, const Placement& placement) const;
  void EndWithoutCause(Entry& entry);
  void AwaitCause(Entry& entry, const RankFinished& input);
  // If it costs no retry, SetAside is due after the Update.
  void RecordCrash(Entry& entry, const std::optional<Site>& site);
  // Unknown for a worker that has not called this coordinator.
  std::optional<Site> SiteOf(const Rank& rank) const;
  // For the failure that the run has just had there.
  bool IsToBlame(const Site& site, const Run& run) const;
  // Whether the workers could hold the run without these sites and the doubtful ones.
  bool CouldRunBeside(const Run& run, std::set<Site> sites) const;
  void Shun(const Run& run, Demand& demand) const;
  void IndexAsWitness(const Run& run, bool present);
  // A run that had these crashes has a new checkpoint, its result or an evaluation on these ranks.
  void CreditProgress(const std::vector<Rank>& ranks, const std::vector<Crash>& crashed_on);
  void SetAside(const Site& site, const std::string& cause);
  void Pardon(Entry& entry, const Site& site);
  void Reinstate(const Site& site);
  void ReinstateDueSites();
  void GiveNewChance(const std::string& worker);
  void ForgetCrashesOn(const std::string& worker);
  std::string WhySetAside(const Site& site) const;

  // evaluations.cc: what follows training.
  void Handle(const RankEvaluated& input);
  const Suite& WantedBy(const Claim& claim) const;
  Suite DueEvaluations(const Entry& entry) const;
  // The rest of these are called within Update.
  void DropFulfilledClaims(Entry& entry);
  void EndIncomplete(Entry& entry, const RankId& id);

  // dispatch.cc: which run goes next, and who makes way for it.
  void Dispatch();
  void StartPromisedRuns();
  bool ServeNextRun(std::set<Demand>& stuck);
  // Whether the choices are of another model of device, while the run's own may yet turn up.
  bool AwaitsItsModel(const Demand& demand, const Choices& choices) const;
  std::optional<Placement> FindFreeRoom(const Entry& entry, const Choices& choices) const;
  // Stops the attempts that are in the way of the placement that it returns.
  std::optional<Placement> MakeRoom(const RunQueue::Head& head, const Choices& choices);

  // questions.cc
  std::string WhyNotStarted(const Entry& entry) const;
  std::string WhyInfeasible(const Run& run, const Demand& demand) const;

  SchedulerPolicy policy_;
  Time now_;
  std::unordered_map<std::string, Entry> runs_;  // No answer or effect may depend on its order.
  std::map<std::string, LiveSweep> sweeps_;
  WorkerPool pool_;
  SlotHealth health_;
  std::set<Suite> recent_suites_;  // So that runs which have come equally far share `evaluated`.
  // Set for one lease after a restart, while workers that have not called yet may still be there.
  std::optional<Time> roll_call_end_;

  RunQueue queue_;                   // Queued runs without a back-off or a promise.
  std::map<Demand, int64_t> needs_;  // See Load::queued. No count is 0.
  int64_t progress_ = 0;
  std::set<std::pair<Time, std::string>> timers_;
  std::map<VictimOrder, Entry*> victims_;  // Attempts with a slot that is not promised.
  std::set<std::pair<std::string, std::string>> jumpers_;  // `jumped` and id, of attempts.
  std::map<std::pair<int, std::string>, Entry*, std::greater<>> promised_;  // By priority.

  // Of the input at hand.
  Effects effects_;
  bool needs_dispatch_ = false;
};

}  // namespace ablate::server
