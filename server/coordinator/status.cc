#include "server/coordinator/status.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "common/rpc/status.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr size_t kMaxSiteNoticeBytes = 600;

size_t Urgency(RunState state) {
  if (state == RunState::kRunning) return 0;
  if (state == RunState::kFailed) return 1;
  return state == RunState::kQueued ? 2 : 3;
}

std::string ReasonOf(const Run& run, const Suite& wanted) {
  if (StateFor(run, wanted) == RunState::kSucceeded) return "";
  if (run.state != RunState::kRunning || !run.has_result()) return run.message;
  const size_t all = wanted.digests().size();
  return std::format("evaluating: {} of {} done",
                     all - wanted.Without(run.evaluated).digests().size(), all);
}

// Works out why runs wait only where that differs from one to the next.
class Describer {
 public:
  explicit Describer(const Scheduler& scheduler) : scheduler_(scheduler) {}

  v1::RunStatus Describe(const Run& run, const Suite& wanted) {
    const RunState state = StateFor(run, wanted);
    const bool waits = state == RunState::kQueued;
    if (waits && (waiting_ == nullptr || !scheduler_.WaitAlike(*waiting_, run))) {
      waiting_ = &run;
      why_ = scheduler_.WhyWaiting(run);
      infeasible_ = scheduler_.IsInfeasible(run);
    }
    const Attempt* attempt = run.attempt && state != RunState::kSucceeded ? &*run.attempt : nullptr;
    v1::RunStatus status;
    status.set_run(run.id);
    status.set_state(StateName(state));
    status.set_attempts(run.training_attempts());
    status.set_step(run.step);
    status.set_steps(run.steps);
    if (attempt != nullptr) status.set_worker(attempt->ranks.front().worker.name);
    status.set_reason(waits ? why_ : ReasonOf(run, wanted));
    status.set_ranks((attempt != nullptr ? attempt->execution : run.settled).ranks);
    status.set_infeasible(waits && infeasible_);
    return status;
  }

 private:
  const Scheduler& scheduler_;
  const Run* waiting_ = nullptr;  // The next two are about it.
  std::string why_;
  bool infeasible_ = false;
};

}  // namespace

bool StatusBoard::Tally::Count(int position) {
  Member& member = members[position];
  const Run& run = *member.run;
  const RunState state = StateFor(run, member.wanted);
  auto& counts = *summary.mutable_runs_by_state();
  if (member.state && member.state != state) {
    if (--counts[StateName(*member.state)] == 0) counts.erase(StateName(*member.state));
    positions[Urgency(*member.state)].erase(position);
  }
  const bool changed = std::exchange(member.state, state) != state;
  if (changed) {
    ++counts[StateName(state)];
    positions[Urgency(state)].insert(position);
  }
  const int64_t steps_done = HasEnded(state) ? run.steps : run.step;
  summary.set_steps_done(summary.steps_done() + steps_done -
                         std::exchange(member.steps_done, steps_done));
  return changed;
}

StatusBoard::StatusBoard(const Scheduler& scheduler) : scheduler_(scheduler) {
  for (const auto& [name, sweep] : scheduler.sweeps()) RecountSweep(name);
}

void StatusBoard::RemoveSweep(const std::string& name) {
  const Tally& tally = tallies_[name];
  for (const Tally::Member& member : tally.members) {
    const auto [first, last] = places_.equal_range(member.run);
    places_.erase(
        std::find_if(first, last, [&](const auto& place) { return place.second.first == &tally; }));
  }
  tallies_.erase(name);
  stirred_.erase(name);
}

void StatusBoard::RecountSweep(const std::string& name) {
  RemoveSweep(name);
  Tally& tally = tallies_[name];
  tally.summary.set_name(name);
  tally.summary.set_priority(scheduler_.sweeps().at(name).priority);
  CountNewMembers(tally);
}

void StatusBoard::CountRunsFromReserve(const std::string& name, int64_t left) {
  CountNewMembers(tallies_.at(name));
  SetReserve(name, left);
  stirred_.insert(name);  // They may have ended already, as those of a cancelled arm have.
}

void StatusBoard::CountNewMembers(Tally& tally) {
  const LiveSweep& sweep = scheduler_.sweeps().at(tally.summary.name());
  for (const Run* run : sweep.runs | std::views::drop(tally.members.size())) {
    const auto position = static_cast<int>(tally.members.size());
    tally.members.push_back({.run = run, .wanted = sweep.suites[position]});
    tally.summary.set_steps_total(tally.summary.steps_total() + run->steps);
    tally.Count(position);
    places_.emplace(run, std::pair(&tally, position));
  }
}

void StatusBoard::RecountRun(const std::string& id) {
  const auto [first, last] = places_.equal_range(scheduler_.FindRun(id));
  for (auto place = first; place != last; ++place) {
    const auto [tally, position] = place->second;
    if (tally->Count(position) && tally->summary.runs_in_reserve() > 0) {
      stirred_.insert(tally->summary.name());
    }
  }
}

void StatusBoard::SetReserve(const std::string& name, int64_t runs) {
  tallies_.at(name).summary.set_runs_in_reserve(runs);
}

std::optional<std::string> StatusBoard::NextAtALook() {
  while (!stirred_.empty()) {
    std::string name = std::move(stirred_.extract(stirred_.begin()).value());
    if (UnfinishedRuns(tallies_.at(name).summary) == 0) return name;
  }
  return std::nullopt;
}

std::vector<std::pair<std::string, int>> StatusBoard::PlacesOf(const Run& run) const {
  std::vector<std::pair<std::string, int>> places;
  const auto [first, last] = places_.equal_range(&run);
  for (auto place = first; place != last; ++place) {
    places.emplace_back(place->second.first->summary.name(), place->second.second);
  }
  return places;
}

std::vector<std::pair<const v1::SweepStatus*, const Run*>> StatusBoard::Unfinished() const {
  std::vector<std::pair<const v1::SweepStatus*, const Run*>> sweeps;
  for (const auto& [name, tally] : tallies_) {
    if (UnfinishedRuns(tally.summary) == 0) continue;
    const std::set<int>& queued = tally.positions[Urgency(RunState::kQueued)];
    sweeps.emplace_back(&tally.summary,
                        queued.empty() ? nullptr : tally.members[*queued.begin()].run);
  }
  return sweeps;
}

StatusDraft StatusBoard::Collect(const std::string& sweep, int max_runs,
                                 const std::string& obstacle) const {
  StatusDraft draft;
  draft.status.set_workers(scheduler_.pool().workers());
  draft.status.set_slots(static_cast<int32_t>(scheduler_.pool().slots()));
  for (const std::string& notice : scheduler_.Notices()) {
    draft.status.add_notices(Abridged(notice, kMaxSiteNoticeBytes));
  }
  std::vector<const Tally*> chosen;
  size_t members = 0;
  for (const auto& [name, tally] : tallies_) {
    if (!sweep.empty() && name != sweep) continue;
    chosen.push_back(&tally);
    *draft.status.add_sweeps() = tally.summary;
    members += tally.members.size();
  }

  const size_t room = std::min<size_t>(std::min(max_runs, kMaxListedRuns), members);
  draft.runs.reserve(room);
  Describer describer(scheduler_);
  for (size_t urgency = 0; urgency < kUrgencies; ++urgency) {
    for (int index = 0; index < std::ssize(chosen); ++index) {
      for (const int position : chosen[index]->positions[urgency]) {
        if (draft.runs.size() == room) return draft;
        const Tally::Member& member = chosen[index]->members[position];
        v1::RunStatus run = describer.Describe(*member.run, member.wanted);
        if (!obstacle.empty() && !HasEnded(*member.state)) run.set_reason(obstacle);
        draft.runs.push_back({index, position, std::move(run)});
      }
    }
  }
  return draft;
}

}  // namespace ablate::server
