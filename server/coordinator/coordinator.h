#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/coordinator/batcher.h"
#include "server/coordinator/ledger.h"
#include "server/coordinator/monitor.h"
#include "server/coordinator/status_clerk.h"
#include "server/coordinator/waiting_room.h"
#include "server/coordinator/worker_calls.h"

namespace ablate::server {

// What the user should know of the workers that Slurm is to start. Nothing of it is stored.
struct Provisioning {
  std::vector<std::string> problems;
  std::vector<std::string> waits;

  bool operator==(const Provisioning&) const = default;
};

// All that a call which changes nothing may look at. It is all on disk, and none of it changes
// meanwhile.
struct CommittedState {
  const Scheduler& scheduler;
  Store& store;
  const Provisioning& provisioning;
};

// Serves calls from the ledger, on one thread of its own, with one commit for all the calls that
// have come since the last. What a call changes is on disk before it is answered and before any
// other call can see it; a call that fails has changed nothing. Arguments have been checked by the
// caller. Thread-safe.
class Coordinator {
 public:
  // How a call that holds no thread is answered: once, with a function that returns the result or
  // throws. A reply mostly runs on the coordinator's thread, so it must not block, throw or call
  // the coordinator.
  template <typename Result>
  using Reply = std::function<void(const std::function<Result()>& answer)>;

  Coordinator(const Folder& folder, const SchedulerPolicy& policy);
  ~Coordinator();

  SweepDefined Submit(const std::string& sweep, int priority,
                      const std::vector<RunDefinition>& runs, const Design& design = {},
                      const Origin& origin = {});
  // Returns how many runs it had.
  int64_t Remove(const std::string& sweep);
  // `target` is a sweep's name or, without an arm, the start of a run's id. Returns how many runs
  // it changed.
  int64_t Steer(Steering action, const std::string& target, const std::string& arm = "");
  void GetStatus(const v1::GetStatusRequest& request, Reply<v1::GetStatusResponse> reply);

  // Runs `read` on the coordinator's thread, and throws what it throws. All other calls wait
  // meanwhile, so it should copy what it needs, and must not call the coordinator.
  void Read(const std::function<void(const CommittedState&)>& read);

  void SetProvisioning(Provisioning provisioning);

  // `target` is a worker's name or a host's. Returns the workers that it stands for.
  std::vector<std::string> Drain(const std::string& target, bool undo);

  // Waits up to `wait`, and a third of a lease at most, while the revision is `known_revision`.
  void Poll(WorkerPolled poll, uint64_t known_revision, Time wait, Reply<Work> reply);
  // False, and nothing is stored, if the rank is stale.
  void Report(RankReport report, Reply<bool> reply);
  void Leave(const WorkerId& worker);

  // Whether the rank is this worker's and its attempt has not ended.
  bool IsCurrent(const WorkerId& worker, const RankId& id);
  // If so, runs `action` before the attempt can end. All other calls wait meanwhile, so it should
  // be no more than a rename, and must not call the coordinator.
  bool WhileCurrent(const WorkerId& worker, const RankId& id, const std::function<void()>& action);

  // Removes all that is stored of those of `runs` that are neither wanted nor live, and returns
  // them. Once that is on disk, and before any of them can start again, `discard` is called for
  // each, under the rules for WhileCurrent's action.
  std::vector<std::string> Forget(const std::vector<std::string>& runs,
                                  const std::function<void(const std::string&)>& discard);

  Overview Observe();
  // Returns at once. Nothing of it is stored.
  void ReportGpus(const WorkerId& worker, GpuReadings gpus);
  const Totals& totals() const { return totals_; }

  // Fails the calls that wait, and all later ones, with ShuttingDown. For one thread at a time.
  void Stop();

  // How often each rank should report, so that all together stay within what can be served.
  Time ReportInterval() const;
  Time lease() const { return lease_; }

 private:
  // Returns once `change` is on disk and `read` has then run, or throws what either threw. Either
  // may be empty. A `change` that refuses its input throws BadInput before it changes anything.
  void Await(std::function<void()> change, const std::function<void()>& read = {},
             CallKind kind = CallKind::kOther);

  // The rest runs on the coordinator's thread.
  Clock::time_point Process(std::span<Batcher::Job> jobs);
  Ledger::News Commit(int64_t rows_changed_before);
  void Announce(const Ledger::News& news);
  // Has `answer` called at once, or with news on `topic` if `unchanged()` says to wait for it.
  void AnswerOrWait(const std::exception_ptr& failure, const std::function<bool()>& unchanged,
                    const std::string& topic, Time wait, WaitingRoom::Waiter answer);

  const Time lease_;
  Totals totals_;
  Ledger ledger_;
  Monitor monitor_;
  StatusClerk clerk_;
  WaitingRoom waiting_;  // A poll's topic is its worker's name.
  uint64_t status_revision_;
  Provisioning provisioning_;
  Clock::time_point next_tick_;
  std::atomic<int64_t> attempts_;
  Batcher batcher_;  // Last, so that its thread starts last.
};

}  // namespace ablate::server
