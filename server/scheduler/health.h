#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/scheduler/entry.h"
#include "server/scheduler/messages.h"
#include "server/scheduler/slot_health.h"

namespace ablate::server {

// Whose fault a failure is: the run's, which pays with a retry, or its site's, which is set aside.
//
// A broken GPU fails every run within seconds, so it is always the free one. A broken sweep looks
// the same, except that it fails everywhere. So a site is blamed only while the run has somewhere
// else to go where runs do not keep failing, and a run that has failed for good in several places
// is evidence against none of them.
class Health {
 public:
  // Applies a change to an entry, between two calls of Index.
  using Updater = std::function<void(Entry&, const RunChange&)>;

  Health(const SchedulerPolicy& policy, Entries& runs, WorkerPool& pool, Effects& effects,
         Updater update)
      : policy_(policy), runs_(runs), pool_(pool), effects_(effects), update_(std::move(update)) {}

  // Enters the run as a witness against the sites of its crashes, or takes it out.
  void Index(const Run& run, bool present);
  // With the wishes that the run's past gives it.
  Demand DemandOf(const Run& run) const;

  // These three change the entry, so they are called within its update. If a crash has cost no
  // retry, SetAside is due afterwards.
  void Judge(Entry& entry, const Attempt& attempt, const RankFinished& input, Time now) const;
  void RecordCrash(Entry& entry, const std::optional<Site>& site, Time now) const;
  // A lack of memory may have been one GPU's alone. One try on another tells.
  void UndoDoubtfulHalving(Entry& entry, const Placement& placement) const;

  // Gives back the retries that runs spent there. False if the site was set aside already.
  bool SetAside(const Site& site, const std::string& cause, Time now);
  // A run that had these crashes has a new checkpoint, its result or an evaluation on these ranks.
  // True if that has brought a site back.
  bool CreditProgress(const std::vector<Rank>& ranks, const std::vector<Crash>& crashed_on);
  void ReinstateDueSites(Time now);
  void GiveNewChance(const std::string& worker);
  void ForgetWorker(const std::string& worker);

  const auto& set_aside() const { return sites_.set_aside(); }
  std::string WhySetAside(const Site& site) const;
  int64_t progress() const { return progress_; }

 private:
  void AnswerLackOfMemory(Entry& entry, const Attempt& attempt, const std::optional<Site>& site,
                          int64_t micro_batch, Time now) const;
  // Unknown for a worker that has not called this coordinator.
  std::optional<Site> SiteOf(const Rank& rank) const;
  // For the failure that the run has just had there.
  bool IsToBlame(const Site& site, const Run& run) const;
  // Whether the workers could hold the run without these sites and the doubtful ones.
  bool CouldRunBeside(const Run& run, std::set<Site> sites) const;
  void UpdateWitnesses(const Site& site, const RunChange& change);
  void Pardon(Entry& entry, const Site& site);
  void Reinstate(const Site& site);

  const SchedulerPolicy& policy_;
  Entries& runs_;
  WorkerPool& pool_;
  Effects& effects_;
  const Updater update_;
  SlotHealth sites_{policy_.health};
  int64_t progress_ = 0;
};

}  // namespace ablate::server
