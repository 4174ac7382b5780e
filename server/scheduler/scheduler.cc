#include "server/scheduler/scheduler.h"

#include <algorithm>
#include <format>
#include <limits>

#include "server/scheduler/put.h"

namespace ablate::server {
namespace {

int64_t SlotsHeld(const std::vector<Rank>& ranks) {
  int64_t slots = 0;
  for (const Rank& rank : ranks) slots += rank.outcome ? 0 : std::ssize(rank.slots);
  return slots;
}

}  // namespace

Scheduler::Scheduler(const SchedulerPolicy& policy, Snapshot snapshot, Time now)
    : policy_(policy), now_(now), health_(policy.health) {
  if (!snapshot.runs.empty() && policy_.only_sweep.empty()) roll_call_end_ = now + policy_.lease;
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
      pool_.Admit(rank.worker, Offer{}, now + policy_.lease);
      pool_.Book(rank, {entry.run.id, attempt.number, index});
    }
  }
  for (Sweep& stored : snapshot.sweeps) {
    LiveSweep& sweep = sweeps_[stored.name];
    sweep = {.cancelled = stored.cancelled, .priority = stored.priority, .paused = stored.paused};
    sweep.suites = std::move(stored.suites);
    sweep.suites.resize(stored.runs.size());
    queue_.SetPriority(stored.name, stored.priority);
    for (const std::string& id : stored.runs) {
      Entry& entry = runs_.at(id);
      ++entry.listings;
      const Claim claim{stored.name, std::ssize(sweep.runs)};
      if (!sweep.cancelled && !Fulfils(entry.run, WantedBy(claim))) entry.claims.push_back(claim);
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
  if (!health_.set_aside().empty() && health_.set_aside().begin()->first <= now_) {
    needs_dispatch_ = true;
  }
  if (roll_call_end_ && *roll_call_end_ <= now_) {
    roll_call_end_.reset();
    needs_dispatch_ = true;
  }
  while (!timers_.empty() && timers_.begin()->first <= now_) {
    Entry& entry = runs_.at(timers_.begin()->second);
    Update(entry, [&](Run& run) {
      entry.wake_at.reset();
      if (run.attempt) EndWithoutCause(entry);
    });
  }
}

void Scheduler::Update(Entry& entry, const std::function<void(Run&)>& change) {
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
  IndexAsWitness(run, present);

  if (run.attempt || entry.promise) {
    const int64_t slots = SlotsHeld(run.attempt ? run.attempt->ranks : entry.promise->ranks);
    for (const Claim& claim : entry.claims) queue_.Charge(claim.sweep, present ? slots : -slots);
  }
  if (run.attempt) {
    IndexAsVictim(entry, present);
    if (!entry.jumped.empty()) Put(jumpers_, {entry.jumped, run.id}, present);
  } else if (entry.promise) {
    IndexPromise(entry, present);
  } else if (run.state == RunState::kQueued) {
    IndexAsWaiting(entry, present);
  }
}

void Scheduler::IndexAsWaiting(Entry& entry, bool present) {
  if (std::ranges::none_of(entry.claims, [&](const Claim& claim) { return MayStart(claim); })) {
    return;
  }
  const auto need = needs_.try_emplace(FirmDemandOf(entry.run)).first;
  need->second += present ? 1 : -1;
  if (need->second == 0) needs_.erase(need);
  if (entry.wake_at) return;

  const Demand demand = DemandOf(entry);
  for (const Claim& claim : entry.claims) {
    if (!MayStart(claim)) continue;
    if (present) {
      queue_.Add(claim, demand, entry.run);
    } else {
      queue_.Remove(claim, demand);
    }
  }
}

void Scheduler::IndexAsVictim(Entry& entry, bool present) {
  const Attempt& attempt = *entry.run.attempt;
  const auto has_slot_to_give = [&](const Rank& rank) {
    return !rank.outcome && std::ranges::any_of(rank.slots, [&](int slot) {
      return !pool_.Find(rank.worker.name)->promised.contains(slot);
    });
  };
  const VictimOrder order{!attempt.stop, PriorityOf(entry), SlotsHeld(attempt.ranks),
                          attempt.ranks.front().worker.name, entry.run.id};
  Put(victims_, order, &entry, present && std::ranges::any_of(attempt.ranks, has_slot_to_give));
}

void Scheduler::IndexPromise(Entry& entry, bool present) {
  Put(promised_, {PriorityOf(entry), entry.run.id}, &entry, present);
  std::set<std::string> tenants;
  for (const Rank& rank : entry.promise->ranks) {
    if (present) {
      pool_.Promise(rank, entry.run.id);
    } else {
      pool_.Unpromise(rank);
    }
    const auto& booked = pool_.Find(rank.worker.name)->booked;
    for (const int slot : rank.slots) {
      if (const auto found = booked.find(slot); found != booked.end()) {
        tenants.insert(found->second.run);
      }
    }
  }
  for (const std::string& id : tenants) IndexAsVictim(runs_.at(id), true);
}

int Scheduler::PriorityOf(const Entry& entry) const {
  int priority = std::numeric_limits<int>::min();
  for (const Claim& claim : entry.claims) {
    priority = std::max(priority, sweeps_.at(claim.sweep).priority);
  }
  return priority;
}

// Of how a run was trained, evaluating keeps only the kind of device.
Execution Scheduler::NextExecution(const Run& run) {
  if (!run.has_result()) return run.settled;
  return {.threads = run.asked.threads, .device = run.settled.device};
}

Demand Scheduler::FirmDemandOf(const Run& run) {
  const Execution next = NextExecution(run);
  return {.device = next.device,
          .ranks = next.ranks,
          .threads = next.threads,
          .needs_code = run.needs_code,
          .whole_gpus = next.ranks > 1};
}

Demand Scheduler::DemandOf(const Entry& entry) const {
  const Run& run = entry.run;
  Demand demand = FirmDemandOf(run);
  const bool resumes = !run.has_result() && (run.step > 0 || run.saved_step > 0);
  if (resumes) demand.device_model = run.device_model;
  // A GPU may admit one process only, and a library may crash for want of memory.
  if (run.needs_whole_gpu || run.crashes > 1) demand.whole_gpus = true;
  Shun(run, demand);
  return demand;
}

bool Scheduler::MayStart(const Claim& claim) const {
  return policy_.only_sweep.empty() || claim.sweep == policy_.only_sweep;
}

}  // namespace ablate::server
