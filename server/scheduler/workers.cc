// Workers' coming and going, and setting aside those that fail runs which others can do.

#include <algorithm>
#include <format>

#include "server/scheduler/scheduler.h"

namespace ablate::server {

void Scheduler::Handle(const WorkerPolled& input) {
  const std::string& name = input.worker.name;
  if (pool_.IsRetired(input.worker)) return;
  const Worker* known = pool_.Find(name);
  if (known != nullptr && known->id != input.worker) {
    pool_.Retire(known->id);
    RemoveWorker(*known, kLost, "was restarted");
    known = nullptr;
  }
  Offer offer = input.offer;
  // A poll from before the worker began to drain may arrive late.
  offer.draining = offer.draining || (known != nullptr && known->offer.draining);
  if (known != nullptr && known->offer == offer) {
    pool_.Renew(name, now_ + policy_.lease);
    pool_.SetCondition(name, input.condition);
    return;
  }

  if (known != nullptr) TakeBackPromises(*known);
  pool_.Admit(input.worker, offer, now_ + policy_.lease);
  pool_.SetCondition(name, input.condition);
  effects_.emplace_back(OfferChanged{name, offer});
  if (offer.draining) Vacate(*pool_.Find(name), "is shutting down");
  needs_dispatch_ = true;
}

void Scheduler::Handle(const WorkerLeft& input) {
  pool_.Retire(input.worker);
  const Worker* known = pool_.Find(input.worker.name);
  if (known != nullptr && known->id == input.worker) {
    RemoveWorker(*known, OutcomeName(Outcome::kInterrupted), "left");
  }
}

void Scheduler::Handle(const DrainWorkers& input) {
  for (const std::string& name : input.names) {
    if (pool_.SetDrained(name, !input.undo)) {
      effects_.emplace_back(WorkerDrained{name, !input.undo});
    }
    const Worker* worker = pool_.Find(name);
    if (worker == nullptr) continue;
    if (!input.undo) {
      TakeBackPromises(*worker);
      Vacate(*worker, "was drained");
    } else if (worker->set_aside_until) {
      Reinstate(name);
    }
  }
  needs_dispatch_ = true;
}

void Scheduler::RemoveWorker(const Worker& worker, std::string_view outcome,
                             const std::string& cause) {
  const std::string name = worker.id.name;
  effects_.emplace_back(WorkerGone{name, cause});
  effects_.emplace_back(AssignmentsChanged{name});
  TakeBackPromises(worker);
  while (!worker.booked.empty()) {
    const RankId id = worker.booked.begin()->second;
    Entry& entry = runs_.at(id.run);
    Update(entry, [&](Run& /*run*/) {
      EndAttempt(entry, outcome, std::format("worker {} {}", name, cause), id.rank);
    });
  }
  pool_.Remove(name);
  records_.erase(name);
  needs_dispatch_ = true;
}

void Scheduler::Vacate(const Worker& worker, const std::string& why) {
  for (const auto& [slot, id] : worker.booked) {
    Update(runs_.at(id.run),
           [&](Run& run) { StopAttempt(run, std::format("worker {} {}", worker.id.name, why)); });
  }
}

void Scheduler::TakeBackPromises(const Worker& worker) {
  while (!worker.promised.empty()) Reconsider(runs_.at(worker.promised.begin()->second));
}

void Scheduler::CreditProgress(const std::string& run, const std::vector<Rank>& ranks,
                               const std::vector<std::string>& crashed_on) {
  ++progress_;
  for (const Rank& rank : ranks) records_.erase(rank.worker.name);
  for (const std::string& name : crashed_on) {
    const auto found = records_.find(name);
    if (found == records_.end() || found->second.failed.erase(run) == 0) continue;
    // Never more than half of them, in case the fault is the runs' after all.
    const bool can_be_spared = std::ssize(pool_.set_aside()) + 1 < pool_.workers();
    if (++found->second.strikes >= policy_.strikes && can_be_spared) SetAside(*pool_.Find(name));
  }
}

void Scheduler::SetAside(const Worker& worker) {
  const std::string& name = worker.id.name;
  TakeBackPromises(worker);
  pool_.SetAside(name, now_ + policy_.set_aside_for);
  effects_.emplace_back(WorkerSetAside{name, WhySetAside()});
  needs_dispatch_ = true;

  const auto record = records_.extract(name);
  for (const std::string& id : record.mapped().failed) {
    const auto found = runs_.find(id);
    if (found == runs_.end()) continue;
    Entry& entry = found->second;
    Update(entry, [&](Run& run) {
      const bool out_of_retries =
          run.state == RunState::kFailed && run.crashes > policy_.max_retries;
      const auto refund = static_cast<int>(std::erase(entry.crashed_on, name));
      if (refund == 0 || (out_of_retries && entry.claims.empty())) return;
      run.crashes -= refund;
      if (!run.attempt) entry.wake_at.reset();
      if (out_of_retries) run.state = RevivedState(entry);
    });
  }
}

void Scheduler::Reinstate(const std::string& name) {
  pool_.SetAside(name, std::nullopt);
  effects_.emplace_back(WorkerSetAside{name, ""});
  needs_dispatch_ = true;
}

std::string Scheduler::WhySetAside() const {
  return std::format(
      "it failed {} runs in a row that other workers could do; it gets another chance after {} "
      "minutes, a restart or `ablate drain --undo`",
      policy_.strikes, std::chrono::ceil<std::chrono::minutes>(policy_.set_aside_for).count());
}

}  // namespace ablate::server
