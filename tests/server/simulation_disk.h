#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/scheduler/scheduler.h"

namespace ablate::server::simulation {

// Ends a seed at its first broken invariant.
inline void Require(bool holds, std::string_view invariant, const std::string& subject) {
  if (!holds) throw std::logic_error(subject + ": " + std::string(invariant));
}

// The coordinator's database. It knows only what was committed, and holds that to the invariants.
class Disk {
 public:
  const std::map<std::string, Run>& runs() const { return runs_; }
  // How often each thing of note has happened.
  const std::map<std::string, int>& counts() const { return counts_; }

  // For a new coordinator, which gives every site a new chance.
  Snapshot Load() {
    set_aside_.clear();
    Snapshot snapshot{.drained = {drained_.begin(), drained_.end()}};
    for (const auto& [id, run] : runs_) snapshot.runs.push_back(run);
    for (const auto& [name, sweep] : sweeps_) snapshot.sweeps.push_back(sweep);
    return snapshot;
  }

  void Commit(const Input& input, const Effects& effects) {
    if (const auto* submitted = std::get_if<SweepSubmitted>(&input)) {
      sweeps_[submitted->name] = {.name = submitted->name, .priority = submitted->priority};
      Append(sweeps_.at(submitted->name), submitted->runs);
    } else if (const auto* extended = std::get_if<SweepExtended>(&input)) {
      Sweep& sweep = sweeps_.at(extended->name);
      Require(!sweep.cancelled, "it grew though it was cancelled", sweep.name);
      Append(sweep, extended->runs);
      ++counts_[sweep.paused ? "extended while paused" : "extended"];
    }
    for (const Effect& effect : effects) {
      std::visit([&](const auto& kind) { Store(kind, input); }, effect);
    }
  }

  void Check(const Scheduler& scheduler) const {
    std::set<std::pair<std::string_view, int>> booked;
    const Run* waiting = nullptr;
    for (const auto& [id, run] : runs_) {
      Require(run == *scheduler.FindRun(id), "it changed without an effect", id);
      Require(run.has_result() == results_.contains(id), "its state and result differ", id);
      Require(HasEnded(run.state) || IsWanted(run), "it goes on unwanted", id);
      Require(run.state != RunState::kSucceeded || !IsWanted(run), "it succeeded too soon", id);
      Require(run.state != RunState::kSucceeded || run.has_result(), "it has no result", id);
      Require(run.evaluated == Evaluated(id), "an evaluation went unrecorded or was lost", id);
      Require(run.attempt.has_value() == open_.contains(id), "an attempt went unrecorded", id);
      const bool halted = run.state == RunState::kPaused || run.state == RunState::kCancelled;
      const bool saving = halted && run.attempt && run.attempt->stop;
      Require(run.attempt.has_value() == (run.state == RunState::kRunning || saving),
              "its state and attempt differ", id);
      Require(std::ranges::count(run.crashed_on, true, &Crash::counts) <= run.crashes,
              "it got more retries back than it had spent", id);
      if (run.attempt) CheckAttempt(scheduler, run, booked);
      if (run.state != RunState::kQueued) continue;
      CheckWaiting(scheduler, run);
      Require(waiting == nullptr || !scheduler.WaitAlike(*waiting, run) ||
                  scheduler.WhyWaiting(*waiting) == scheduler.WhyWaiting(run),
              "it would be shown with another run's reason", id);
      waiting = &run;
    }
    size_t busy = 0;
    for (const auto& [name, worker] : scheduler.pool().all()) busy += worker.booked.size();
    Require(busy == booked.size(), "a slot is held for nothing", "the pool");
    CheckArms(scheduler);
    CheckLoad(scheduler);
    CheckSharing();
  }

 private:
  void Append(Sweep& sweep, const std::vector<SweepSubmitted::Wanted>& runs) {
    for (const SweepSubmitted::Wanted& wanted : runs) {
      sweep.runs.push_back(wanted.id);
      sweep.suites.push_back(wanted.evaluations);
      sweep.arms.push_back(wanted.arm);
      if (HoldOf(sweep, wanted.arm).cancelled) ++counts_["extended a cancelled arm"];
      if (wanted.needs_code) with_code_.insert(wanted.id);
    }
  }

  template <typename News>
  void Store(const News& /*effect*/, const Input& /*input*/) {}

  void Store(const SweepRemoved& effect, const Input& /*input*/) {
    sweeps_.erase(effect.name);
    ++counts_["removed"];
  }

  void Store(const SweepSteered& effect, const Input& /*input*/) {
    Sweep& sweep = sweeps_.at(effect.name);
    if (!effect.arm.empty()) {
      sweep.steered_arms[effect.arm] = effect.hold;
      return;
    }
    sweep.cancelled = effect.hold.cancelled;
    sweep.paused = effect.hold.paused;
    for (auto& [arm, hold] : sweep.steered_arms) hold.paused = sweep.paused;
  }

  void Store(const RunChanged& effect, const Input& input) {
    Run& run = runs_[effect.run.id];
    const auto* finished = std::get_if<RankFinished>(&input);
    const bool ran_out = finished != nullptr && finished->id.run == run.id &&
                         finished->report.outcome == Outcome::kOutOfMemory && run.attempt;
    const bool shared = run.attempt && run.attempt->shared_gpu;
    if (ran_out && shared) {
      Require(effect.run.settled == run.settled && effect.run.state != RunState::kFailed,
              "sharing a GPU has harmed it", run.id);
      ++counts_["out of memory while sharing"];
    }
    if (effect.run.crashes < run.crashes && !effect.run.crashed_on.empty()) {
      ++counts_["retry given back"];
    }
    const bool may_change = run.asked != effect.run.asked || (ran_out && !shared);
    if (may_change) executions_.erase(effect.run.id);
    if (ran_out && !shared) halved_at_[run.id] = run.saved_step;
    Require(run.state != RunState::kDiverged || effect.run.state == run.state,
            "it goes on after it diverged", effect.run.id);
    if (effect.run.attempt && effect.run.attempts > run.attempts && !run.has_result()) {
      const Execution& execution = effect.run.attempt->execution;
      Execution& expected = executions_.try_emplace(effect.run.id, execution).first->second;
      if (execution.micro_batch > expected.micro_batch) {
        const auto halved = halved_at_.extract(run.id);
        if (halved && halved.mapped() == run.saved_step)
          expected.micro_batch = execution.micro_batch;
      }
      Require(expected == execution, "its execution changed by itself", effect.run.id);
    }
    run = effect.run;
  }

  void Store(const RunForgotten& effect, const Input& /*input*/) {
    for (const auto& [name, sweep] : sweeps_) {
      Require(std::ranges::count(sweep.runs, effect.id) == 0, "a sweep still has it", effect.id);
    }
    Require(!open_.contains(effect.id), "it was forgotten while it ran", effect.id);
    runs_.erase(effect.id);
    ++counts_["forgotten"];
  }

  void Store(const AttemptStarted& effect, const Input& /*input*/) {
    const Attempt& attempt = effect.attempt;
    const Execution& execution = attempt.execution;
    Require(attempt.number == ++starts_[effect.run], "an attempt's number is wrong", effect.run);
    Require(open_.emplace(effect.run, attempt.number).second, "two attempts at once", effect.run);
    Require(results_.contains(effect.run) != attempt.evaluations.empty(),
            "it trains after its result, or evaluates before", effect.run);
    Require(attempt.evaluations.empty() || attempt.ranks.size() == 1, "a gang evaluates",
            effect.run);
    Require(attempt.evaluations.Without(Evaluated(effect.run)) == attempt.evaluations,
            "it repeats an evaluation", effect.run);
    const Offer& first = offers_.at(attempt.ranks.front().worker.name);
    for (const Rank& rank : attempt.ranks) {
      const Offer& offer = offers_.at(rank.worker.name);
      Require(!offer.draining && !drained_.contains(rank.worker.name),
              "it started on a draining worker", effect.run);
      Require(offer.device == first.device && offer.device_model == first.device_model &&
                  (execution.device == kCpu || execution.device == offer.device),
              "a rank is on the wrong device", effect.run);
      if (with_code_.contains(effect.run)) {
        Require(offer.allows_code, "its code is on a worker that does not allow it", effect.run);
        ++counts_["rank with code"];
      }
      const auto slots = std::ssize(rank.slots);
      Require(offer.device == kCuda || slots == offer.slots ||
                  slots * offer.threads_per_slot >= execution.threads,
              "a rank has too few cores", effect.run);
      Require(std::ranges::max(rank.slots) < offer.slots, "a slot does not exist", effect.run);
      for (const int slot : rank.slots) {
        Require(!set_aside_.contains({rank.worker.name, offer.SiteOf(slot)}),
                "it started on a slot that is set aside", effect.run);
      }
      if (offer.device == kCuda && slots > 1) ++counts_["took a shared GPU whole"];
    }
    if (attempt.shared_gpu) ++counts_["shared a GPU"];
  }

  void Store(const AttemptEnded& effect, const Input& /*input*/) {
    Require(open_.extract(effect.run).mapped() == effect.number, "a stale end", effect.run);
    const std::string how = effect.message.starts_with("preempted") ? "preempted" : effect.outcome;
    ++counts_[results_.contains(effect.run) ? "evaluation " + how : how];
  }

  void Store(const ResultReached& effect, const Input& input) {
    const RankId& from = std::get<RankFinished>(input).id;
    Require(from.rank == 0 && from.attempt == starts_.at(effect.run),
            "its result is not from rank 0 of its last attempt", effect.run);
    Require(results_.insert(effect.run).second, "it has a second result", effect.run);
    if (runs_.at(effect.run).attempt->ranks.size() > 1) ++counts_["result of a gang"];
  }

  void Store(const RunEvaluated& effect, const Input& input) {
    const RankId& from = std::get<RankEvaluated>(input).id;
    Require(from.attempt == open_.at(effect.run), "a stale attempt evaluated it", effect.run);
    Suite& done = evaluated_[effect.run];
    Require(!done.Has(effect.report.evaluation), "an evaluation has two results", effect.run);
    done = done.With(Suite({effect.report.evaluation}));
  }

  void Store(const OfferChanged& effect, const Input& /*input*/) {
    offers_[effect.worker] = effect.offer;
  }

  void Store(const WorkerDrained& effect, const Input& /*input*/) {
    drained_.erase(effect.worker);
    if (effect.drained) drained_.insert(effect.worker);
  }

  void Store(const SiteSetAside& effect, const Input& /*input*/) {
    const bool changed = effect.set_aside ? set_aside_.insert(effect.site).second
                                          : set_aside_.erase(effect.site) > 0;
    Require(changed, "its site was in that state already", effect.site.worker);
    ++counts_[effect.set_aside ? "set aside" : "back in service"];
  }

  void Store(const WorkerGone& effect, const Input& /*input*/) {
    std::erase_if(set_aside_, [&](const Site& site) { return site.worker == effect.worker; });
  }

  void CheckSharing() const {
    std::map<Site, std::vector<const Run*>> tenants;
    for (const auto& [id, run] : runs_) {
      if (!run.attempt || run.attempt->execution.device != kCuda) continue;
      for (const Rank& rank : run.attempt->ranks) {
        if (rank.outcome) continue;
        const int site = offers_.at(rank.worker.name).SiteOf(rank.slots.front());
        tenants[{rank.worker.name, site}].push_back(&run);
      }
    }
    for (const auto& [site, runs] : tenants) {
      if (runs.size() == 1) continue;
      for (const Run* run : runs) {
        Require(run->attempt->shared_gpu, "it shares a GPU, and does not say so", run->id);
        Require(run->attempt->ranks.size() == 1 && !run->needs_whole_gpu,
                "it shares a GPU that it needs whole", run->id);
      }
    }
  }

  Suite Evaluated(const std::string& id) const {
    const auto found = evaluated_.find(id);
    return found == evaluated_.end() ? Suite() : found->second;
  }

  static Hold HoldOf(const Sweep& sweep, const std::string& arm) {
    const auto steered = sweep.steered_arms.find(arm);
    return steered == sweep.steered_arms.end() ? Hold{.paused = sweep.paused} : steered->second;
  }

  void CheckArms(const Scheduler& scheduler) const {
    for (const auto& [name, sweep] : sweeps_) {
      for (const auto& [arm, hold] : scheduler.sweeps().at(name).arms) {
        const Hold stored = HoldOf(sweep, arm);
        Require(sweep.cancelled || hold == stored || (hold.cancelled && stored.cancelled),
                "a restart would change how its arm is held", name);
      }
    }
  }

  // Whether a sweep still waits for something of it.
  bool IsWanted(const Run& run) const {
    return std::ranges::any_of(sweeps_, [&](const auto& named) {
      const Sweep& sweep = named.second;
      const auto place = std::ranges::find(sweep.runs, run.id);
      if (sweep.cancelled || place == sweep.runs.end()) return false;
      if (HoldOf(sweep, sweep.arms[place - sweep.runs.begin()]).cancelled) return false;
      return !results_.contains(run.id) ||
             !Evaluated(run.id).HasAll(sweep.suites[place - sweep.runs.begin()]);
    });
  }

  static void CheckAttempt(const Scheduler& scheduler, const Run& run,
                           std::set<std::pair<std::string_view, int>>& booked) {
    const Attempt& attempt = *run.attempt;
    Require(std::ssize(attempt.ranks) == attempt.execution.ranks, "its gang is not whole", run.id);
    for (int index = 0; index < attempt.execution.ranks; ++index) {
      const Rank& rank = attempt.ranks[index];
      const bool listed = !rank.outcome && (index == 0 || attempt.rendezvous_port != 0);
      const RankId id{run.id, attempt.number, index};
      Require(std::ranges::count(scheduler.RanksOf(rank.worker), id) == (listed ? 1 : 0),
              "its gang is not listed whole", run.id);
      if (rank.outcome) continue;
      for (const int slot : rank.slots) {
        Require(booked.emplace(rank.worker.name, slot).second, "a slot is booked twice", run.id);
      }
    }
  }

  void CheckLoad(const Scheduler& scheduler) const {
    std::set<std::string_view> promised;
    for (const auto& [name, worker] : scheduler.pool().all()) {
      for (const auto& [slot, run] : worker.promised) promised.insert(run);
    }
    int64_t queued = std::ssize(promised);
    for (const Need& need : scheduler.CurrentLoad().queued) queued += need.runs;
    const auto is_queued = [](const auto& named) {
      return named.second.state == RunState::kQueued;
    };
    Require(queued == std::ranges::count_if(runs_, is_queued), "it miscounts the queue",
            "the load");
  }

  static void CheckWaiting(const Scheduler& scheduler, const Run& run) {
    const std::string why = scheduler.WhyWaiting(run);
    Require(!why.empty(), "it waits for no reason", run.id);
    const bool fits_any_slot = run.attempts == 0 && !run.needs_code &&
                               run.settled.device == kAnyDevice && run.settled.ranks == 1 &&
                               run.settled.threads <= 1;
    Require(!fits_any_slot || scheduler.pool().free_slots() == 0, "it waits by a free slot",
            run.id);
  }

  std::map<std::string, Run> runs_;
  std::map<std::string, Sweep> sweeps_;
  std::set<std::string> drained_;
  std::map<std::string, Offer> offers_;
  std::set<Site> set_aside_;
  std::map<std::string, Execution> executions_;  // What each run's next attempt must use.
  // Until its next checkpoint after this one, a run may get its micro-batch back once.
  std::map<std::string, int64_t> halved_at_;
  std::map<std::string, int> starts_;
  std::map<std::string, int> open_;  // The number of each run's current attempt.
  std::set<std::string> with_code_;  // Runs.
  std::set<std::string> results_;
  std::map<std::string, Suite> evaluated_;
  std::map<std::string, int> counts_;
};

}  // namespace ablate::server::simulation
