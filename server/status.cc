#include "server/status.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr int kMaxListedRuns = 5000;
constexpr size_t kMaxReasonBytes = 2000;
// gRPC receives 4 MiB at most.
constexpr size_t kMaxReplyBytes = 3 << 20;
// More than the numbers and tags of a run's or a sweep's message take.
constexpr size_t kFixedBytes = 160;

size_t Urgency(RunState state) {
  if (state == RunState::kRunning) return 0;
  if (state == RunState::kFailed) return 1;
  return state == RunState::kQueued ? 2 : 3;
}

std::string ReasonOf(const Scheduler& scheduler, Store& store, const Run& run,
                     const Suite& wanted) {
  if (StateFor(run, wanted) == RunState::kSucceeded) return "";
  if (run.state == RunState::kRunning && run.has_result()) {
    const size_t all = wanted.digests().size();
    return std::format("evaluating: {} of {} done",
                       all - wanted.Without(run.evaluated).digests().size(), all);
  }
  if (run.state == RunState::kQueued) return scheduler.WhyWaiting(run);
  return run.state == RunState::kFailed ? store.MessageOf(run.id) : run.message;
}

RunStatus Describe(const Scheduler& scheduler, Store& store, const Run& run, const Suite& wanted,
                   RunLabel label) {
  const RunState state = StateFor(run, wanted);
  const Attempt* attempt = run.attempt && state != RunState::kSucceeded ? &*run.attempt : nullptr;
  return {.run = run.id,
          .label = std::move(label),
          .state = state,
          .attempts = run.training_attempts(),
          .step = run.step,
          .steps = run.steps,
          .latest = run.attempts > 0 ? store.LatestMetrics(run.id) : Metrics(),
          .worker = attempt != nullptr ? attempt->ranks.front().worker.name : "",
          .reason = Abridged(ReasonOf(scheduler, store, run, wanted), kMaxReasonBytes),
          .ranks = (attempt != nullptr ? attempt->execution : run.settled).ranks,
          .infeasible = state == RunState::kQueued && scheduler.IsInfeasible(run)};
}

size_t BytesOf(const RunStatus& run) {
  return kFixedBytes + run.label.variant.size() + run.label.placement.size() +
         run.label.grid.size() + run.worker.size() + run.reason.size();
}

}  // namespace

void StatusBoard::Tally::Count(int position) {
  Member& member = members[position];
  const Run& run = *member.run;
  const RunState state = StateFor(run, member.wanted);
  if (member.state && member.state != state) {
    if (--summary.runs_by_state[*member.state] == 0) summary.runs_by_state.erase(*member.state);
    positions[Urgency(*member.state)].erase(position);
  }
  if (std::exchange(member.state, state) != state) {
    ++summary.runs_by_state[state];
    positions[Urgency(state)].insert(position);
  }
  const int64_t steps_done = HasEnded(state) ? run.steps : run.step;
  summary.steps_done += steps_done - std::exchange(member.steps_done, steps_done);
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
}

void StatusBoard::RecountSweep(const std::string& name) {
  RemoveSweep(name);
  const Scheduler::LiveSweep& sweep = scheduler_.sweeps().at(name);
  Tally& tally = tallies_[name];
  tally = {.summary = {.name = name, .priority = sweep.priority}};
  for (const Run* run : sweep.runs) {
    const auto position = static_cast<int>(tally.members.size());
    tally.members.push_back({.run = run, .wanted = sweep.suites[position]});
    tally.summary.steps_total += run->steps;
    tally.Count(position);
    places_.emplace(run, std::pair(&tally, position));
  }
}

void StatusBoard::RecountRun(const std::string& id) {
  const auto [first, last] = places_.equal_range(scheduler_.FindRun(id));
  for (auto place = first; place != last; ++place) place->second.first->Count(place->second.second);
}

std::vector<std::pair<std::string, int>> StatusBoard::PlacesOf(const Run& run) const {
  std::vector<std::pair<std::string, int>> places;
  const auto [first, last] = places_.equal_range(&run);
  for (auto place = first; place != last; ++place) {
    places.emplace_back(place->second.first->summary.name, place->second.second);
  }
  return places;
}

std::vector<std::pair<const SweepStatus*, const Run*>> StatusBoard::Unfinished() const {
  std::vector<std::pair<const SweepStatus*, const Run*>> sweeps;
  for (const auto& [name, tally] : tallies_) {
    if (std::ranges::all_of(tally.summary.runs_by_state | std::views::keys, HasEnded)) continue;
    const std::set<int>& queued = tally.positions[Urgency(RunState::kQueued)];
    sweeps.emplace_back(&tally.summary,
                        queued.empty() ? nullptr : tally.members[*queued.begin()].run);
  }
  return sweeps;
}

Status StatusBoard::Collect(Store& store, const std::string& sweep, int max_runs,
                            const std::string& obstacle) const {
  Status status{.workers = scheduler_.pool().workers(), .slots = scheduler_.pool().slots()};
  std::vector<const Tally*> chosen;
  size_t bytes = 0;
  for (const auto& [name, tally] : tallies_) {
    if (!sweep.empty() && name != sweep) continue;
    chosen.push_back(&tally);
    status.sweeps.push_back(tally.summary);
    bytes += kFixedBytes + name.size();
  }

  int room = std::min(max_runs, kMaxListedRuns);
  // One transaction for all the rows, where each would otherwise take and drop a file lock.
  const Database::Transaction reading(store.database(), Database::Access::kRead);
  for (size_t urgency = 0; urgency < kUrgencies; ++urgency) {
    for (size_t index = 0; index < chosen.size(); ++index) {
      SweepStatus& summary = status.sweeps[index];
      for (const int position : chosen[index]->positions[urgency]) {
        if (room-- == 0) return status;
        const Tally::Member& member = chosen[index]->members[position];
        RunStatus run = Describe(scheduler_, store, *member.run, member.wanted,
                                 store.LabelOf(summary.name, position));
        if (!obstacle.empty() && !HasEnded(run.state)) run.reason = obstacle;
        bytes += BytesOf(run);
        if (bytes > kMaxReplyBytes) return status;
        summary.runs.push_back(std::move(run));
      }
    }
  }
  return status;
}

}  // namespace ablate::server
