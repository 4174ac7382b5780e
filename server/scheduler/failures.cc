// Whose fault a failure is: the run's, which pays with a retry, or its site's, which is set aside.
//
// A broken GPU fails every run within seconds, so it is always the free one. A broken sweep looks
// the same, except that it fails everywhere. So a site is blamed only while the run has somewhere
// else to go where runs do not keep failing, and a run that has failed for good in several places
// is evidence against none of them.

#include <algorithm>
#include <format>
#include <utility>

#include "server/scheduler/scheduler.h"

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

void SuspectNothing(Run& run) {
  for (Crash& crash : run.crashed_on) crash.suspect = false;
}

std::string CauseOf(const Attempt& attempt, const RankFinished& input) {
  std::string cause =
      input.report.message.empty() ? "the engine gave no cause" : input.report.message;
  if (!attempt.evaluations.empty()) return "its model is stored, but evaluating failed: " + cause;
  if (attempt.ranks.size() == 1) return cause;
  return std::format("rank {} on worker {}: {}", input.id.rank,
                     attempt.ranks[input.id.rank].worker.name, cause);
}

}  // namespace

void Scheduler::EndBadly(Entry& entry, const RankFinished& input) {
  Run& run = entry.run;
  const Attempt attempt = *run.attempt;
  const Outcome outcome = input.report.outcome;
  const std::string cause = CauseOf(attempt, input);
  const bool more_is_due = !attempt.evaluations.HasAll(DueEvaluations(entry));
  EndAttempt(entry, OutcomeName(outcome), cause, input.id.rank);
  // Evaluations that were asked for meanwhile have not had their turn.
  if (run.state != RunState::kQueued || more_is_due) return;

  run.message = cause;
  const std::optional<Site> site = SiteOf(attempt.ranks[input.id.rank]);
  if (outcome == Outcome::kCrashed) {
    RecordCrash(entry, site);
  } else if (outcome == Outcome::kOutOfMemory) {
    AnswerLackOfMemory(entry, attempt, site, input.micro_batch);
  } else {
    run.state = RunState::kFailed;
    SuspectNothing(run);
  }
}

// A smaller micro-batch changes the rounding, so it is the last remedy.
void Scheduler::AnswerLackOfMemory(Entry& entry, const Attempt& attempt,
                                   const std::optional<Site>& site, int64_t micro_batch) {
  Run& run = entry.run;
  const bool on_gpu = attempt.execution.device == kCuda;
  if (on_gpu) run.needs_whole_gpu = true;
  if (attempt.shared_gpu) return;
  // Another program may hold this GPU's memory.
  const bool doubts_gpu = on_gpu && site.has_value();
  if (doubts_gpu && IsToBlame(*site, run)) return RecordCrash(entry, site);

  if (!run.has_result()) {
    if (micro_batch > 1) {
      if (doubts_gpu && !(entry.halving && entry.halving->IsCurrentFor(run))) {
        entry.halving = Halving{*site, run.settled.micro_batch, run.asked, run.saved_step};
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
    if (CouldRunBeside(run, std::move(tried))) return RecordCrash(entry, site);
  }
  run.state = RunState::kFailed;
  SuspectNothing(run);
}

// The lack may have been that GPU's alone. One try on another tells.
void Scheduler::UndoDoubtfulHalving(Entry& entry, const Placement& placement) const {
  std::optional<Halving>& halving = entry.halving;
  if (!halving || halving->undone || !halving->IsCurrentFor(entry.run)) return;
  const auto is_there = [&](const Rank& rank) { return SiteOf(rank) == halving->site; };
  if (std::ranges::any_of(placement.ranks, is_there)) return;
  entry.run.settled.micro_batch = halving->micro_batch_before;
  halving->undone = true;
}

// Some ranks lost a peer, and no rank or worker has turned out to be the cause.
void Scheduler::EndWithoutCause(Entry& entry) {
  Run& run = entry.run;
  const std::vector<Rank>& ranks = run.attempt->ranks;
  const auto index = static_cast<int>(std::ranges::find(ranks, Outcome::kPeerLost, &Rank::outcome) -
                                      ranks.begin());
  if (run.attempt->stop) {
    EndInterrupted(entry, "", index);
    return;
  }
  const bool spans_hosts = run.attempt->rendezvous_host != kRendezvousOnOneHost;
  const std::string cause = std::format(
      "{}{}it lost touch with its peers, though none of them failed{}", run.message,
      run.message.empty() ? "" : "; ",
      spans_hosts ? ", so check that the workers can reach each other on any port" : "");
  EndAttempt(entry, OutcomeName(Outcome::kCrashed), cause, index);
  run.message = cause;
  RecordCrash(entry, std::nullopt);
}

// The first to lose a peer is the likeliest to know why, so its words are kept.
void Scheduler::AwaitCause(Entry& entry, const RankFinished& input) {
  if (entry.wake_at) return;
  entry.wake_at = now_ + WaitForCause();
  if (!entry.run.attempt->stop) entry.run.message = CauseOf(*entry.run.attempt, input);
}

void Scheduler::RecordCrash(Entry& entry, const std::optional<Site>& site) {
  Run& run = entry.run;
  if (site) {
    const bool pardoned = IsToBlame(*site, run);
    run.crashed_on.push_back({.site = *site, .counts = !pardoned});
    if (pardoned) return;
  }
  if (++run.crashes <= policy_.max_retries) {
    entry.wake_at = now_ + policy_.first_backoff * (1 << std::min(run.crashes - 1, kMostDoublings));
    return;
  }
  run.state = RunState::kFailed;
  run.message = std::format("crashed {} times in a row: {}", run.crashes, run.message);
  const auto is_elsewhere = [&](const Crash& crash) { return crash.site != site; };
  if (std::ranges::any_of(run.crashed_on, is_elsewhere)) SuspectNothing(run);
}

std::optional<Site> Scheduler::SiteOf(const Rank& rank) const {
  const Worker* worker = pool_.Find(rank.worker.name);
  if (worker == nullptr || worker->offer.slots == 0) return std::nullopt;
  return Site{rank.worker.name, worker->offer.SiteOf(rank.slots.front())};
}

bool Scheduler::IsToBlame(const Site& site, const Run& run) const {
  if (PardonsOf(run) >= policy_.health.max_pardons) return false;
  return health_.IsSetAside(site) ||
         (health_.WouldCondemn(site, run.id) && CouldRunBeside(run, {site}));
}

bool Scheduler::CouldRunBeside(const Run& run, std::set<Site> sites) const {
  for (Site& site : health_.Doubtful()) sites.insert(std::move(site));
  Demand demand = FirmDemandOf(run);
  demand.shunned_sites = std::move(sites);
  return CouldHold(pool_, demand);
}

void Scheduler::Shun(const Run& run, Demand& demand) const {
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
}

void Scheduler::IndexAsWitness(const Run& run, bool present) {
  for (const Crash& crash : run.crashed_on) {
    if (crash.suspect) health_.SetWitness(crash.site, run.id, present);
  }
}

void Scheduler::CreditProgress(const std::vector<Rank>& ranks,
                               const std::vector<Crash>& crashed_on) {
  ++progress_;
  for (const Site& site : SuspectsOf(crashed_on)) {
    if (pool_.Find(site.worker) != nullptr) health_.Confirm(site);
  }
  for (const Rank& rank : ranks) {
    const std::optional<Site> site = SiteOf(rank);
    if (!site) continue;
    for (const std::string& id : health_.Witnesses(*site)) {
      Update(runs_.at(id), [&](Run& run) {
        for (Crash& crash : run.crashed_on) crash.suspect = crash.suspect && crash.site != *site;
      });
    }
    if (health_.Reset(*site)) Reinstate(*site);
  }
}

void Scheduler::SetAside(const Site& site, const std::string& cause) {
  if (!health_.SetAside(site, now_, cause.substr(0, cause.find('\n')))) return;
  const Worker& worker = *pool_.Find(site.worker);
  TakeBackPromises(worker);
  pool_.SetAside(site, true);
  effects_.emplace_back(SiteSetAside{site, true, WhySetAside(site)});
  for (const std::string& id : health_.Witnesses(site)) Pardon(runs_.at(id), site);
}

void Scheduler::Pardon(Entry& entry, const Site& site) {
  const auto is_due = [&](const Crash& crash) {
    return crash.site == site && crash.suspect && crash.counts &&
           PardonsOf(entry.run) < policy_.health.max_pardons;
  };
  const bool has_failed = entry.run.state == RunState::kFailed;
  if (std::ranges::none_of(entry.run.crashed_on, is_due) || (has_failed && entry.claims.empty())) {
    return;
  }
  Update(entry, [&](Run& run) {
    for (Crash& crash : run.crashed_on) {
      if (!is_due(crash)) continue;
      crash.counts = false;
      --run.crashes;
    }
    if (!run.attempt) entry.wake_at.reset();
    if (!has_failed) return;
    run.state = RevivedState(entry);
    run.message.clear();
  });
}

void Scheduler::Reinstate(const Site& site) {
  health_.Release(site);
  pool_.SetAside(site, false);
  const std::string name = pool_.Find(site.worker)->offer.NameOfSite(site.index);
  effects_.emplace_back(SiteSetAside{site, false, name + " is back in service"});
  needs_dispatch_ = true;
}

void Scheduler::ReinstateDueSites() {
  // A doubtful slot is better than none.
  const bool has_no_other = pool_.slots() == 0 && pool_.workers_set_aside() > 0;
  for (const Site& site : health_.Due(has_no_other ? Time::max() : now_)) Reinstate(site);
}

void Scheduler::GiveNewChance(const std::string& worker) {
  for (const Site& site : health_.RecordedAt(worker)) {
    if (health_.Reset(site)) Reinstate(site);
  }
}

void Scheduler::ForgetCrashesOn(const std::string& worker) {
  for (const Site& site : health_.RecordedAt(worker)) {
    for (const std::string& id : health_.Witnesses(site)) {
      Update(runs_.at(id), [&](Run& run) {
        std::erase_if(run.crashed_on,
                      [&](const Crash& crash) { return crash.site.worker == worker; });
      });
    }
  }
}

std::string Scheduler::WhySetAside(const Site& site) const {
  return std::format("{} is set aside for now, because different runs keep failing on it: {}",
                     pool_.Find(site.worker)->offer.NameOfSite(site.index), health_.Cause(site));
}

}  // namespace ablate::server
