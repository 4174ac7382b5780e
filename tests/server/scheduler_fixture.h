#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <format>
#include <optional>
#include <string>
#include <vector>

#include "server/scheduler/scheduler.h"
#include "tests/server/scheduler_support.h"

namespace ablate::server {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Names = std::vector<std::string>;

inline Offer GpuSlots(int slots, const std::string& host = "host",
                      const std::string& model = "H100") {
  return {
      .host = host, .slots = slots, .device = "cuda", .threads_per_slot = 4, .device_model = model};
}

// PREFIX0, PREFIX1 and so on.
inline Names Numbered(const std::string& prefix, int count) {
  Names names(count);
  for (int i = 0; i < count; ++i) names[i] = prefix + std::to_string(i);
  return names;
}

// Its GPUs are named g0, g1 and so on.
inline Offer SharedGpus(int slots, int gpus) {
  Offer offer = GpuSlots(slots);
  offer.gpus = Numbered("g", gpus);
  return offer;
}

class SchedulerTest : public ::testing::Test {
 protected:
  void Restart(Snapshot snapshot, const SchedulerPolicy& policy = {}) {
    scheduler_.emplace(policy, std::move(snapshot), now_);
  }

  Effects Apply(const Input& input) {
    Effects effects = scheduler_->Apply(now_, input);
    for (const auto& start : AllOfKind<AttemptStarted>(effects)) started_.push_back(start.run);
    for (const auto& end : AllOfKind<AttemptEnded>(effects)) last_end_ = end;
    return effects;
  }

  SweepDefined Submit(const std::string& name, const Names& ids, const Execution& execution = {},
                      int priority = 0, const Names& evaluations = {}) {
    SweepSubmitted input{.name = name, .priority = priority};
    const Suite suite(evaluations);
    for (const std::string& id : ids) input.runs.push_back({id, 100, execution, suite});
    return AllOfKind<SweepDefined>(Apply(input)).at(0);
  }

  void Poll(const std::string& name, const Offer& offer, const std::string& life = "1") {
    Apply(WorkerPolled{{name, life}, offer});
  }

  RankId Current(const std::string& id, int rank = 0) { return {id, Get(id).attempts, rank}; }

  void Listen(const std::string& id) { Apply(RankListening{Current(id), 4000}); }

  void Finish(const std::string& id, Outcome outcome = Outcome::kSucceeded, int rank = 0,
              int64_t step = 10) {
    Apply(RankFinished{Current(id, rank),
                       {.outcome = outcome, .step = step, .message = "cause"},
                       Used(id).micro_batch});
  }

  void Wait(Time time) {
    now_ += time;
    Apply(TimePassed{});
  }

  // While the workers, but for `silent`, keep their leases.
  void WaitWithPolls(Time time, const std::string& silent = "") {
    for (const Time end = now_ + time; now_ < end;) {
      for (const WorkerSummary& worker : scheduler_->Workers()) {
        if (worker.name != silent) Poll(worker.name, worker.offer);
      }
      Wait(std::min(end - now_, Time(5000)));
    }
  }

  // The runs that have been told to save and leave.
  Names Stopping() const {
    Names ids;
    for (const server::Run* run : scheduler_->RunsStartingWith("", SIZE_MAX)) {
      if (run->attempt && run->attempt->stop) ids.push_back(run->id);
    }
    return ids;
  }

  void SaveAndLeave() {
    for (const std::string& id : Stopping()) Finish(id, Outcome::kInterrupted);
  }

  Names WorkersOf(const std::string& id) {
    Names names;
    for (const Rank& rank : AttemptOf(id).ranks) names.push_back(rank.worker.name);
    return names;
  }

  const server::Run& Get(const std::string& id) { return *scheduler_->FindRun(id); }
  RunState State(const std::string& id) { return Get(id).state; }
  const Attempt& AttemptOf(const std::string& id) { return Get(id).attempt.value(); }
  Execution Used(const std::string& id) { return AttemptOf(id).execution; }
  Rank Place(const std::string& id) { return AttemptOf(id).ranks.at(0); }
  std::string Why(const std::string& id) { return scheduler_->WhyWaiting(Get(id)); }
  const Names& started() const { return started_; }
  const AttemptEnded& last_end() const { return last_end_; }
  const Scheduler& scheduler() const { return *scheduler_; }

 private:
  Time now_{};
  std::optional<Scheduler> scheduler_{std::in_place, SchedulerPolicy{}, Snapshot{}, now_};
  Names started_;
  AttemptEnded last_end_;
};

}  // namespace ablate::server
