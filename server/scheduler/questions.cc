// The scheduler's answers about its state; nothing here changes it.

#include <algorithm>
#include <format>

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

constexpr size_t kMaxNotices = 5;

WorkerState StateOf(const WorkerPool::Worker& worker) {
  if (worker.drained || worker.offer.draining) {
    return worker.booked.empty() ? WorkerState::kDrained : WorkerState::kDraining;
  }
  const bool has_none =
      !worker.set_aside.empty() && WorkerPool::Shape::Of(worker).slots_in_service == 0;
  return has_none ? WorkerState::kSetAside : WorkerState::kReady;
}

int IdleSlotsSetAside(const WorkerPool::Worker& worker) {
  int idle = 0;
  for (const int site : worker.set_aside) {
    for (const int slot : worker.offer.SlotsOf(site)) idle += worker.booked.contains(slot) ? 0 : 1;
  }
  return idle;
}

bool SomeWorker(const WorkerPool& pool, bool (*is_so)(const WorkerPool::Shape&)) {
  return std::ranges::any_of(pool.fleets(), [&](const auto& named) {
    return std::ranges::any_of(named.second.shapes,
                               [&](const auto& counted) { return is_so(counted.first); });
  });
}

// Of a run that the workers could hold, and that has found no room.
std::string WhyNoRoom(const WorkerPool& pool, const Choices& choices) {
  const Demand& demand = choices.demand;
  std::string why = "every slot that it can use is busy";
  if (demand.ranks > 1) {
    why = std::format("it needs room for its {} ranks at once, and too many slots are busy",
                      demand.ranks);
  } else if (demand.threads > 1 && std::ranges::any_of(choices.fleets, [](const Fleet* fleet) {
               return fleet->device == kCpu && !fleet->open.empty();
             })) {
    why = std::format("it needs {} free threads on one worker", demand.threads);
  } else if (demand.whole_gpus && demand.device == kCuda &&
             SomeWorker(pool, [](const auto& shape) { return shape.sites < shape.slots; })) {
    why = "after its last failure, it waits for a GPU to itself";
  }
  if (!demand.device_model.empty() && pool.fleets().size() > 1) {
    why += std::format("; it keeps to {}, where it resumes exactly", demand.device_model);
  }
  if (demand.needs_code && SomeWorker(pool, [](const auto& shape) { return !shape.allows_code; })) {
    why += "; its variant is Python code, which only workers with --allow-code take";
  }
  for (const std::string& worker : demand.shunned_workers) {
    why += std::format("; it avoids worker {}, where it crashed twice", worker);
  }
  for (const Site& site : demand.shunned_sites) {
    const WorkerPool::Worker* worker = pool.Find(site.worker);
    if (worker == nullptr || demand.shunned_workers.contains(site.worker)) continue;
    why += std::format("; it avoids {} of worker {}, where it failed",
                       worker->offer.NameOfSite(site.index), site.worker);
  }
  return why;
}

std::string WhyInfeasible(const WorkerPool& pool, const Run& run, const Demand& demand) {
  Demand but_for_code = demand;
  but_for_code.needs_code = false;
  const int64_t largest = LargestGang(pool, but_for_code);
  std::string why;
  if (largest >= demand.ranks) {
    why = std::format(
        "its variant is Python code, and {} that; start {} with `ablate worker --allow-code`",
        demand.ranks > 1 ? "too few workers allow" : "no suitable worker allows",
        demand.ranks > 1 ? "more" : "one");
  } else if (demand.ranks > 1 && demand.device != kCpu &&
             SomeWorker(pool, [](const auto& shape) { return shape.has_mig_slices; })) {
    why = std::format(
        "it can never fit these workers: it needs {} ranks, and NCCL does not join MIG slices; add "
        "workers with whole GPUs, or set resources.ranks to 1",
        demand.ranks);
  } else if (largest == 0) {
    why =
        std::format("it {} a GPU, and no worker has one; set resources.device to cpu to do without",
                    run.asked.device == kCuda ? "needs" : "started on");
  } else {
    const bool wide = demand.device != kCuda && demand.threads > 1;
    why = std::format(
        "it can never fit these workers: it needs {} ranks{} on one model of {}, and they hold {} "
        "at most; add workers or lower resources.ranks{}",
        demand.ranks, wide ? std::format(" of {} threads", demand.threads) : "",
        demand.device == kCuda ? "GPU" : "device", largest, wide ? " or resources.threads" : "");
    if (demand.device != kCpu &&
        SomeWorker(pool, [](const auto& shape) { return shape.sites < shape.slots; })) {
      why += " (each rank needs a GPU of its own, however many slots there are)";
    }
  }
  if (std::ssize(pool.all()) > pool.workers()) {
    why += " (some workers are not taking runs; see `ablate workers`)";
  }
  return why;
}

}  // namespace

const Run* Scheduler::FindRun(const std::string& id) const {
  const auto found = runs_.find(id);
  return found == runs_.end() ? nullptr : &found->second.run;
}

std::vector<const Run*> Scheduler::AllRuns() const {
  std::vector<const Run*> runs;
  runs.reserve(runs_.size());
  for (const auto& [id, entry] : runs_) runs.push_back(&entry.run);
  return runs;
}

std::vector<const Run*> Scheduler::RunsStartingWith(const std::string& prefix, size_t limit) const {
  if (const Run* exact = FindRun(prefix)) return {exact};
  std::vector<const Run*> runs;
  for (const auto& [id, entry] : runs_) {
    if (id.starts_with(prefix)) runs.push_back(&entry.run);
  }
  std::ranges::sort(runs, {}, &Run::id);
  runs.resize(std::min(runs.size(), limit));
  return runs;
}

std::vector<WorkerSummary> Scheduler::Workers() const {
  std::vector<WorkerSummary> summaries;
  summaries.reserve(pool_.all().size());
  for (const auto& [name, worker] : pool_.all()) {
    std::string reason;
    for (const int site : worker.set_aside) {
      reason += (reason.empty() ? "" : "; ") + health_.WhySetAside({name, site});
    }
    summaries.push_back({.name = name,
                         .offer = worker.offer,
                         .busy_slots = static_cast<int>(worker.booked.size()),
                         .state = StateOf(worker),
                         .reason = std::move(reason),
                         .silent = now_ - (worker.lease_end - policy_.lease),
                         .condition = worker.condition,
                         .set_aside_slots = IdleSlotsSetAside(worker)});
  }
  return summaries;
}

std::vector<std::string> Scheduler::Notices() const {
  std::vector<std::string> notices;
  for (const auto& [until, site] : health_.set_aside()) {
    if (notices.size() == kMaxNotices) {
      notices.emplace_back("On workers, more slots are set aside; `ablate workers` lists them");
      break;
    }
    notices.push_back(std::format("On worker {}, {}", site.worker, health_.WhySetAside(site)));
  }
  return notices;
}

Load Scheduler::CurrentLoad() const {
  Load load{.workers = Workers(), .progress = health_.progress()};
  for (const auto& [demand, runs] : needs_) {
    load.queued.push_back({demand.device, demand.ranks, demand.threads, demand.needs_code, runs});
  }
  return load;
}

std::vector<std::string> Scheduler::WorkersAt(const std::string& target) const {
  if (pool_.Find(target) != nullptr || pool_.drained().contains(target)) return {target};
  std::vector<std::string> names;
  for (const auto& [name, worker] : pool_.all()) {
    if (!target.empty() && worker.offer.host == target) names.push_back(name);
  }
  return names;
}

std::vector<RankId> Scheduler::RanksOf(const WorkerId& worker) const {
  std::vector<RankId> ranks;
  const Worker* known = pool_.Find(worker.name);
  if (known == nullptr || known->id != worker) return ranks;
  for (const auto& [slot, id] : known->booked) {
    const Rank* rank = FindListedRank(id);
    if (rank != nullptr && rank->slots.front() == slot) ranks.push_back(id);
  }
  return ranks;
}

bool Scheduler::IsCurrent(const WorkerId& worker, const RankId& id) const {
  const Rank* rank = FindListedRank(id);
  return rank != nullptr && rank->worker == worker;
}

std::string Scheduler::WhyWaiting(const Run& run) const {
  const Entry& entry = runs_.at(run.id);
  const bool says_so_itself = entry.wake_at.has_value();
  return (run.has_result() && !says_so_itself ? "it is trained, and waits to be evaluated: " : "") +
         WhyNotStarted(entry);
}

std::string Scheduler::WhyNotStarted(const Entry& entry) const {
  const Run& run = entry.run;
  if (!entry.MayStart()) {
    return std::format("this coordinator runs sweep {} alone", policy_.only_sweep);
  }
  if (entry.wake_at) {
    const auto left =
        std::chrono::ceil<std::chrono::seconds>(std::max(*entry.wake_at - now_, Time{0}));
    return std::format("retry {} of {} is due in {} s, after a crash: {}", run.crashes,
                       policy_.max_retries, left.count(), run.message);
  }
  if (entry.promise) return "it starts as soon as the runs in its slots have saved";

  const Demand demand = health_.DemandOf(run);
  const Choices choices = placer_.ChoicesFor(demand);
  if (choices.fleets.empty() && LargestGang(pool_, choices.demand) >= demand.ranks) {
    return "it needs slots that are set aside, and waits until they are tried again";
  }
  if (choices.fleets.empty() && policy_.elastic) return "it waits for Slurm to start workers";
  if (pool_.all().empty()) {
    return std::format("no worker is taking runs; start one with `ablate worker{}`",
                       run.needs_code ? " --allow-code" : "");
  }
  if (pool_.workers() == 0) return "no worker is taking runs; `ablate workers` shows their state";
  if (choices.fleets.empty()) return WhyInfeasible(pool_, run, choices.demand);
  if (placer_.AwaitsItsModel(demand, choices)) {
    return std::format("the coordinator has just restarted, and waits for workers with {} to call",
                       demand.device_model);
  }
  std::string why = WhyNoRoom(pool_, choices);
  if (preemption_.IsOutranked(entry.Priority())) {
    why += "; a sweep of a higher priority is running";
  }
  return why;
}

bool Scheduler::IsInfeasible(const Run& run) const {
  if (run.state != RunState::kQueued || policy_.elastic || pool_.workers() == 0) return false;
  const Demand demand = FirmDemandOf(run);
  return LargestGang(pool_, demand) < demand.ranks;
}

bool Scheduler::WaitAlike(const Run& one, const Run& other) const {
  const auto sole_sweep = [&](const Run& run) {
    const Entry& entry = runs_.at(run.id);
    const bool is_plain = run.attempts == 0 && !entry.promise && entry.claims.size() == 1;
    return is_plain ? entry.claims.front().sweep : nullptr;
  };
  const LiveSweep* sweep = sole_sweep(one);
  return sweep != nullptr && sweep == sole_sweep(other) && one.asked == other.asked &&
         one.settled == other.settled && one.needs_code == other.needs_code;
}

}  // namespace ablate::server
