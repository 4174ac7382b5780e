// Workers' coming and going.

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
  const bool is_news = known == nullptr || known->offer != offer;
  if (is_news && known != nullptr) TakeBackPromises(*known);
  if (is_news) pool_.Admit(input.worker, offer);
  pool_.Renew(name, now_ + policy_.lease, input.condition);
  if (!is_news) return;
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
    } else {
      health_.GiveNewChance(name);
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
  health_.ForgetWorker(name);
  pool_.Remove(name);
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

}  // namespace ablate::server
