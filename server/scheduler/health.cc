#include "server/scheduler/health.h"

#include <algorithm>
#include <format>
#include <utility>

namespace ablate::server {
namespace {

constexpr int kMostDoublings = 10;

int64_t PardonsOf(const Run& run) {
  return std::ranges::count(run.crashed_on, false, &Crash::counts);
}

std::set<Site> SuspectsOf(const std::vector<Crash>& crashes) {
  std::set<Site> sites;
  for (const Crash& crash : crashes) {
    if (crash.suspect) sites.insert(crash.site);
  }
  return sites;
}

// A run that fails by its own fault is evidence against no site.
void FailByItself(Run& run) {
  run.state = RunState::kFailed;
  for (Crash& crash : run.crashed_on) crash.suspect = false;
}

bool IsHalved(const Entry& entry) {
  const Run& run = entry.run;
  return entry.halving && !run.has_result() && run.asked == entry.halving->asked &&
         run.saved_step == entry.halving->saved_step;
}

}  // namespace

void Health::Judge(Entry& entry, const Attempt& attempt, const RankFinished& input,
                   Time now) const {
  const std::optional<Site> site = SiteOf(attempt.ranks[input.id.rank]);
  if (input.report.outcome == Outcome::kCrashed) {
    RecordCrash(entry, site, now);
  } else if (input.report.outcome == Outcome::kOutOfMemory) {
    AnswerLackOfMemory(entry, attempt, site, input.micro_batch, now);
  } else {
    FailByItself(entry.run);
  }
}

// A smaller micro-batch changes the rounding, so it is the last remedy.
void Health::AnswerLackOfMemory(Entry& entry, const Attempt& attempt,
                                const std::optional<Site>& site, int64_t micro_batch,
                                Time now) const {
  Run& run = entry.run;
  const bool on_gpu = attempt.execution.device == kCuda;
  if (on_gpu) run.needs_whole_gpu = true;
  if (attempt.shared_gpu) return;
  // Another program may hold this GPU's memory.
  const bool doubts_gpu = on_gpu && site.has_value();
  if (doubts_gpu && IsToBlame(*site, run)) return RecordCrash(entry, site, now);

  if (!run.has_result()) {
    if (micro_batch > 1) {
      if (doubts_gpu && !IsHalved(entry)) {
        entry.halving = Entry::Halving{*site, run.settled.micro_batch, run.asked, run.saved_step};
      }
      run.settled.micro_batch = micro_batch / 2;
      return;
    }
    run.settled.micro_batch = run.asked.micro_batch;  // For when it gets more memory.
    run.message = "out of memory even with a micro-batch of 1; use a smaller model or context: " +
                  run.message;
  }
  if (doubts_gpu) {
    std::set<Site> tried = SuspectsOf(run.crashed_on);
    tried.insert(*site);
    if (CouldRunBeside(run, std::move(tried))) return RecordCrash(entry, site, now);
  }
  FailByItself(run);
}

void Health::UndoDoubtfulHalving(Entry& entry, const Placement& placement) const {
  std::optional<Entry::Halving>& halving = entry.halving;
  if (!IsHalved(entry) || halving->undone) return;
  const auto is_there = [&](const Rank& rank) { return SiteOf(rank) == halving->site; };
  if (std::ranges::any_of(placement.ranks, is_there)) return;
  entry.run.settled.micro_batch = halving->micro_batch_before;
  halving->undone = true;
}

void Health::RecordCrash(Entry& entry, const std::optional<Site>& site, Time now) const {
  Run& run = entry.run;
  if (site) {
    const bool pardoned = IsToBlame(*site, run);
    run.crashed_on.push_back({.site = *site, .counts = !pardoned});
    if (pardoned) return;
  }
  if (++run.crashes <= policy_.max_retries) {
    entry.wake_at = now + policy_.first_backoff * (1 << std::min(run.crashes - 1, kMostDoublings));
    return;
  }
  run.state = RunState::kFailed;
  run.message = std::format("crashed {} times in a row: {}", run.crashes, run.message);
  const auto is_elsewhere = [&](const Crash& crash) { return crash.site != site; };
  if (std::ranges::any_of(run.crashed_on, is_elsewhere)) FailByItself(run);
}

std::optional<Site> Health::SiteOf(const Rank& rank) const {
  const WorkerPool::Worker* worker = pool_.Find(rank.worker.name);
  if (worker == nullptr || worker->offer.slots == 0) return std::nullopt;
  return Site{rank.worker.name, worker->offer.SiteOf(rank.slots.front())};
}

bool Health::IsToBlame(const Site& site, const Run& run) const {
  if (PardonsOf(run) >= policy_.health.max_pardons) return false;
  return sites_.IsSetAside(site) ||
         (sites_.WouldCondemn(site, run.id) && CouldRunBeside(run, {site}));
}

bool Health::CouldRunBeside(const Run& run, std::set<Site> sites) const {
  for (Site& site : sites_.Doubtful()) sites.insert(std::move(site));
  Demand demand = FirmDemandOf(run);
  demand.shunned_sites = std::move(sites);
  return CouldHold(pool_, demand);
}

Demand Health::DemandOf(const Run& run) const {
  Demand demand = FirmDemandOf(run);
  const bool resumes = !run.has_result() && (run.step > 0 || run.saved_step > 0);
  if (resumes) demand.device_model = run.device_model;
  // A GPU may admit one process only, and a library may crash for want of memory.
  if (run.needs_whole_gpu || run.crashes > 1) demand.whole_gpus = true;
  for (const Crash& crash : run.crashed_on) {
    for (const Crash& other : run.crashed_on) {
      if (&other == &crash || other.site.worker != crash.site.worker) continue;
      if (other.site == crash.site && other.suspect && crash.suspect) {
        demand.shunned_sites.insert(crash.site);
      } else if (other.site != crash.site || (other.counts && crash.counts)) {
        demand.shunned_workers.insert(crash.site.worker);
      }
    }
    const bool is_last_try = run.crashes >= policy_.max_retries;
    if (crash.suspect && (!crash.counts || is_last_try)) demand.shunned_sites.insert(crash.site);
  }
  return demand;
}

void Health::Index(const Run& run, bool present) {
  for (const Crash& crash : run.crashed_on) {
    if (crash.suspect) sites_.SetWitness(crash.site, run.id, present);
  }
}

bool Health::CreditProgress(const std::vector<Rank>& ranks, const std::vector<Crash>& crashed_on) {
  ++progress_;
  for (const Site& site : SuspectsOf(crashed_on)) {
    if (pool_.Find(site.worker) != nullptr) sites_.Confirm(site);
  }
  const size_t set_aside = sites_.set_aside().size();
  for (const Rank& rank : ranks) {
    const std::optional<Site> site = SiteOf(rank);
    if (!site) continue;
    UpdateWitnesses(*site, [&](Run& run) {
      for (Crash& crash : run.crashed_on) crash.suspect = crash.suspect && crash.site != *site;
    });
    if (sites_.Reset(*site)) Reinstate(*site);
  }
  return sites_.set_aside().size() < set_aside;
}

void Health::UpdateWitnesses(const Site& site, const RunChange& change) {
  for (const std::string& id : sites_.Witnesses(site)) update_(runs_.at(id), change);
}

bool Health::SetAside(const Site& site, const std::string& cause, Time now) {
  if (!sites_.SetAside(site, now, cause.substr(0, cause.find('\n')))) return false;
  pool_.SetAside(site, true);
  effects_.emplace_back(SiteSetAside{site, true, WhySetAside(site)});
  for (const std::string& id : sites_.Witnesses(site)) Pardon(runs_.at(id), site);
  return true;
}

void Health::Pardon(Entry& entry, const Site& site) {
  const auto is_due = [&](const Crash& crash) {
    return crash.site == site && crash.suspect && crash.counts &&
           PardonsOf(entry.run) < policy_.health.max_pardons;
  };
  const bool has_failed = entry.run.state == RunState::kFailed;
  if (std::ranges::none_of(entry.run.crashed_on, is_due) || (has_failed && entry.claims.empty())) {
    return;
  }
  update_(entry, [&](Run& run) {
    for (Crash& crash : run.crashed_on) {
      if (!is_due(crash)) continue;
      crash.counts = false;
      --run.crashes;
    }
    if (!run.attempt) entry.wake_at.reset();
    if (!has_failed) return;
    run.state = entry.RevivedState();
    run.message.clear();
  });
}

void Health::Reinstate(const Site& site) {
  sites_.Release(site);
  pool_.SetAside(site, false);
  const std::string name = pool_.Find(site.worker)->offer.NameOfSite(site.index);
  effects_.emplace_back(SiteSetAside{site, false, name + " is back in service"});
}

void Health::ReinstateDueSites(Time now) {
  // A doubtful slot is better than none.
  const bool has_no_other = pool_.slots() == 0 && pool_.workers_set_aside() > 0;
  for (const Site& site : sites_.Due(has_no_other ? Time::max() : now)) Reinstate(site);
}

void Health::GiveNewChance(const std::string& worker) {
  const std::vector<Site> sites = sites_.RecordedAt(worker);
  for (const Site& site : sites) {
    if (sites_.Reset(site)) Reinstate(site);
  }
  for (const Site& site : sites) {
    UpdateWitnesses(site, [&](Run& run) {
      std::erase_if(run.crashed_on,
                    [&](const Crash& crash) { return crash.site.worker == worker; });
    });
  }
}

void Health::ForgetWorker(const std::string& worker) {
  for (const Site& site : sites_.RecordedAt(worker)) sites_.Reset(site);
}

std::string Health::WhySetAside(const Site& site) const {
  return std::format("{} is set aside for now, because different runs keep failing on it: {}",
                     pool_.Find(site.worker)->offer.NameOfSite(site.index), sites_.Cause(site));
}

}  // namespace ablate::server
