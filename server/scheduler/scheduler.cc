#include "server/scheduler/scheduler.h"

#include <format>
#include <functional>

#include "server/scheduler/put.h"

namespace ablate::server {

Scheduler::Scheduler(const SchedulerPolicy& policy, Snapshot snapshot, Time now)
    : policy_(policy),
      now_(now),
      placer_(pool_, !snapshot.runs.empty() && policy.only_sweep.empty()
                         ? std::optional(now + policy.lease)
                         : std::nullopt),
      health_(policy_, runs_, pool_, effects_, std::bind_front(&Scheduler::Update, this)) {
  for (const std::string& name : snapshot.drained) pool_.SetDrained(name, true);
  runs_.reserve(snapshot.runs.size());
  std::vector<Entry*> entries;
  entries.reserve(snapshot.runs.size());
  for (Run& stored : snapshot.runs) {
    Entry& entry = *entries.emplace_back(&runs_[stored.id]);
    entry.run = std::move(stored);
    if (!entry.run.attempt) continue;
    const Attempt& attempt = *entry.run.attempt;
    for (int index = 0; index < std::ssize(attempt.ranks); ++index) {
      const Rank& rank = attempt.ranks[index];
      if (rank.outcome == Outcome::kPeerLost) entry.wake_at = now + WaitForCause();
      if (rank.outcome) continue;
      pool_.Admit(rank.worker, Offer{});
      pool_.Renew(rank.worker.name, now + policy_.lease);
      pool_.Book(rank, {entry.run.id, attempt.number, index});
    }
  }
  for (Sweep& stored : snapshot.sweeps) {
    LiveSweep& sweep = Define(stored.name, stored.priority);
    sweep.hold = {stored.cancelled, stored.paused};
    sweep.arms = std::move(stored.steered_arms);
    sweep.suites = std::move(stored.suites);
    sweep.suites.resize(stored.runs.size());
    stored.arms.resize(stored.runs.size());
    for (const std::string& id : stored.runs) {
      Entry& entry = runs_.at(id);
      ++entry.listings;
      const Claim claim{&sweep, std::ssize(sweep.runs)};
      const Hold& arm = *sweep.arm_of.emplace_back(&sweep.Arm(stored.arms[claim.position]));
      if (!stored.cancelled && !arm.cancelled && !Fulfils(entry.run, claim.wanted())) {
        entry.claims.push_back(claim);
      }
      sweep.runs.push_back(&entry.run);
    }
  }
  for (Entry* entry : entries) Index(*entry, true);
}

Effects Scheduler::Apply(Time now, const Input& input) {
  now_ = now;
  std::visit([this](const auto& kind) { Handle(kind); }, input);
  if (needs_dispatch_) Dispatch();
  needs_dispatch_ = false;
  return std::exchange(effects_, {});
}

void Scheduler::Handle(const TimePassed& /*input*/) {
  // Leases come first: a lost worker is the cause that a gang may be waiting for.
  while (const Worker* worker = pool_.FirstExpired(now_)) {
    const std::chrono::duration<double> lease = policy_.lease;
    RemoveWorker(*worker, kLost, std::format("was silent for {:g} s", lease.count()));
  }
  const auto& set_aside = health_.set_aside();
  if (!set_aside.empty() && set_aside.begin()->first <= now_) needs_dispatch_ = true;
  if (placer_.EndRollCall(now_)) needs_dispatch_ = true;
  while (!timers_.empty() && timers_.begin()->first <= now_) {
    Entry& entry = runs_.at(timers_.begin()->second);
    Update(entry, [&](Run& run) {
      entry.wake_at.reset();
      if (run.attempt) EndWithoutCause(entry);
    });
  }
}

void Scheduler::Update(Entry& entry, const RunChange& change) {
  const Run before = entry.run;
  Index(entry, false);
  entry.promise.reset();
  change(entry.run);
  Index(entry, true);
  if (entry.run != before) effects_.emplace_back(RunChanged{entry.run, before.state});
  needs_dispatch_ = true;
}

void Scheduler::Reconsider(Entry& entry) {
  Update(entry, [](Run& /*run*/) {});
}

void Scheduler::Index(Entry& entry, bool present) {
  const Run& run = entry.run;
  if (entry.wake_at) Put(timers_, {*entry.wake_at, run.id}, present);
  health_.Index(run, present);
  if (run.attempt || entry.promise) {
    const int64_t slots = SlotsHeld(run.attempt ? run.attempt->ranks : entry.promise->ranks);
    for (const Claim& claim : entry.claims) {
      queue_.Charge(claim.sweep->name, present ? slots : -slots);
    }
    return preemption_.Index(entry, present);
  }
  if (run.state != RunState::kQueued || !entry.MayStart()) return;

  const auto need = needs_.try_emplace(FirmDemandOf(run)).first;
  need->second += present ? 1 : -1;
  if (need->second == 0) needs_.erase(need);
  if (entry.wake_at) return;
  const Demand demand = health_.DemandOf(run);
  for (const Claim& claim : entry.claims) {
    if (claim.sweep->may_start) queue_.Index(claim, demand, run, present);
  }
}

}  // namespace ablate::server
