#include "server/scheduler/slot_health.h"

#include <algorithm>

#include "server/scheduler/put.h"

namespace ablate::server {

void SlotHealth::SetWitness(const Site& site, const std::string& run, bool present) {
  Put(records_[site].witnesses, run, present);
  DropIfBlank(site);
}

void SlotHealth::Confirm(const Site& site) { ++records_[site].confirmed; }

bool SlotHealth::Reset(const Site& site) {
  if (!records_.contains(site)) return false;
  const bool was_set_aside = IsSetAside(site);
  Record& record = records_.at(site);
  record.confirmed = 0;
  record.next_term = {};
  Release(site);
  return was_set_aside;
}

bool SlotHealth::WouldCondemn(const Site& site, const std::string& run) const {
  const auto found = records_.find(site);
  if (found == records_.end()) return policy_.strikes <= 1;
  const Record& record = found->second;
  return record.strikes() + (record.witnesses.contains(run) ? 0 : 1) >= policy_.strikes;
}

std::vector<Site> SlotHealth::Doubtful() const {
  std::vector<Site> sites;
  for (const auto& [site, record] : records_) {
    if (record.strikes() > 1) sites.push_back(site);
  }
  return sites;
}

std::vector<Site> SlotHealth::RecordedAt(const std::string& worker) const {
  std::vector<Site> sites;
  for (auto each = records_.lower_bound({worker, 0});
       each != records_.end() && each->first.worker == worker; ++each) {
    sites.push_back(each->first);
  }
  return sites;
}

std::vector<std::string> SlotHealth::Witnesses(const Site& site) const {
  const auto found = records_.find(site);
  if (found == records_.end()) return {};
  return {found->second.witnesses.begin(), found->second.witnesses.end()};
}

bool SlotHealth::SetAside(const Site& site, Time now, const std::string& cause) {
  Record& record = records_[site];
  if (record.until) return false;
  const Time term = std::max(record.next_term, policy_.first_term);
  if (record.confirmed > 0) record.next_term = std::min(2 * term, policy_.longest_term);
  record.until = now + term;
  record.cause = cause;
  set_aside_.emplace(*record.until, site);
  return true;
}

void SlotHealth::Release(const Site& site) {
  if (const auto until = std::exchange(records_[site].until, std::nullopt)) {
    set_aside_.erase({*until, site});
  }
  DropIfBlank(site);
}

bool SlotHealth::IsSetAside(const Site& site) const {
  const auto found = records_.find(site);
  return found != records_.end() && found->second.until.has_value();
}

std::vector<Site> SlotHealth::Due(Time now) const {
  std::vector<Site> sites;
  for (const auto& [until, site] : set_aside_) {
    if (until <= now || records_.at(site).strikes() < policy_.strikes) sites.push_back(site);
  }
  return sites;
}

void SlotHealth::DropIfBlank(const Site& site) {
  const Record& record = records_.at(site);
  if (record.strikes() == 0 && !record.until) records_.erase(site);
}

}  // namespace ablate::server
