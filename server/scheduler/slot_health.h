#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "server/scheduler/model.h"

namespace ablate::server {

// What speaks against each site since a run last got anywhere on it, and which sites are set aside
// until when. A site that nothing speaks against takes no memory.
class SlotHealth {
 public:
  explicit SlotHealth(const HealthPolicy& policy) : policy_(policy) {}

  // A witness is a run that has failed at the site, and has got nowhere since.
  void SetWitness(const Site& site, const std::string& run, bool present);
  // A run that failed at the site has worked elsewhere. That cannot be withdrawn.
  void Confirm(const Site& site);
  // Forgets all about the site but its witnesses. False if it was not set aside.
  bool Reset(const Site& site);

  // Whether enough different runs have failed there, if this one does too.
  bool WouldCondemn(const Site& site, const std::string& run) const;
  // Where more than one run has failed. Sorted.
  std::vector<Site> Doubtful() const;
  std::vector<Site> RecordedAt(const std::string& worker) const;
  std::vector<std::string> Witnesses(const Site& site) const;

  // False, and nothing changes, if it is set aside already.
  bool SetAside(const Site& site, Time now, const std::string& cause);
  // Ends its term and keeps its record, so that one more failure sets it aside again.
  void Release(const Site& site);
  bool IsSetAside(const Site& site) const;
  // What it was last set aside for. It must be set aside.
  const std::string& Cause(const Site& site) const { return records_.at(site).cause; }
  // With the ends of their terms, the earliest first.
  const std::set<std::pair<Time, Site>>& set_aside() const { return set_aside_; }
  // Those whose term is over, or whose witnesses have withdrawn.
  std::vector<Site> Due(Time now) const;

 private:
  struct Record {
    std::set<std::string> witnesses;
    int confirmed = 0;
    Time next_term{};  // 0 for the first.
    std::optional<Time> until;
    std::string cause;

    int strikes() const { return static_cast<int>(witnesses.size()) + confirmed; }
  };

  void DropIfBlank(const Site& site);

  HealthPolicy policy_;
  std::map<Site, Record> records_;
  std::set<std::pair<Time, Site>> set_aside_;
};

}  // namespace ablate::server
