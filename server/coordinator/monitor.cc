#include "server/coordinator/monitor.h"
#include "server/store/cells.h"

#include <utility>

namespace ablate::server {
namespace {

// Several of a worker's reports.
constexpr std::chrono::seconds kGpuReportLife{30};

size_t KeyOf(const Run& run) { return std::hash<std::string>()(run.id); }

Readings ReadingsOf(const Metrics& metrics) {
  const auto find = [&](const char* name) {
    const auto found = metrics.find(name);
    return found == metrics.end() ? std::nullopt : std::optional(found->second);
  };
  return {.train_loss = find("train_loss"), .grad_norm = find("grad_norm"), .lr = find("lr")};
}

// Tokens over time, for steps of one size. A single step's speed would mostly miss the slow ones.
std::optional<double> SpeedOver(const std::vector<Event>& events) {
  double steps = 0;
  double time = 0;
  for (const Event& event : events) {
    const auto* progress = std::get_if<Progress>(&event);
    if (progress == nullptr) continue;
    const auto speed = progress->metrics.find("tokens_per_second");
    if (speed == progress->metrics.end()) continue;
    ++steps;
    time += 1 / speed->second;
  }
  return steps > 0 ? std::optional(steps / time) : std::nullopt;
}

std::vector<Listing> ListingsOf(Ledger& ledger, const Run& run) {
  std::vector<Listing> listings;
  Cells cells(ledger.store().database());
  for (const auto& [sweep, position] : ledger.board().PlacesOf(run)) {
    listings.push_back({sweep, cells.LabelOf(sweep, position, run.id).value()});
  }
  return listings;
}

std::vector<UnfinishedSweep> CollectSweeps(Ledger& ledger) {
  std::vector<UnfinishedSweep> sweeps;
  for (const auto& [summary, first_queued] : ledger.board().Unfinished()) {
    UnfinishedSweep& sweep = sweeps.emplace_back(*summary);
    if (first_queued == nullptr) continue;
    sweep.why_waiting = ledger.scheduler().WhyWaiting(*first_queued);
    sweep.infeasible = ledger.scheduler().IsInfeasible(*first_queued);
  }
  return sweeps;
}

}  // namespace

Pulse::Pulse(const RankReport& report) : id(report.id) {
  const Progress* last = nullptr;
  for (const Event& event : report.events) {
    started = started || std::holds_alternative<Started>(event);
    checkpointed = checkpointed || std::holds_alternative<Checkpointed>(event);
    const auto* progress = std::get_if<Progress>(&event);
    if (progress == nullptr) continue;
    // A step's validation comes in an event of its own, unless the step is replayed.
    const auto loss = progress->metrics.find("val_loss");
    if (loss != progress->metrics.end()) validation = {progress->step, loss->second};
    if (loss == progress->metrics.end() || progress->metrics.size() > 1) last = progress;
  }
  if (last == nullptr) return;
  step = last->step;
  readings = ReadingsOf(last->metrics);
  readings.tokens_per_second = SpeedOver(report.events);
}

Monitor::Monitor(const Scheduler& scheduler, Totals& totals) : totals_(totals) {
  const Clock::time_point now = Clock::now();
  for (const Run* run : scheduler.AllRuns()) {
    ++runs_by_state_[run->state];
    if (run->state == RunState::kQueued) Enqueue(KeyOf(*run), now);
    if (run->attempt) live_[run->id] = {run->attempt->number, now, now};
  }
}

void Monitor::Note(const Effect& effect) {
  if (const auto* changed = std::get_if<RunChanged>(&effect)) {
    // A new run goes from queued to queued.
    if (changed->run.state != changed->before || changed->before == RunState::kQueued) {
      pending_transitions_.push_back({KeyOf(changed->run), changed->before, changed->run.state});
    }
  } else if (!std::holds_alternative<AssignmentsChanged>(effect)) {
    pending_effects_.push_back(effect);
  }
}

void Monitor::Commit(Clock::time_point now) {
  for (const Transition& each : std::exchange(pending_transitions_, {})) Apply(each, now);
  for (const Effect& effect : std::exchange(pending_effects_, {})) Apply(effect, now);
}

void Monitor::RollBack() {
  pending_transitions_.clear();
  pending_effects_.clear();
  // The scheduler forgets its idle workers too, and tells of none that then stays away.
  gpus_.clear();
}

void Monitor::Apply(const Transition& transition, Clock::time_point now) {
  const auto queued = queued_at_.find(transition.run);
  const bool is_new = transition.before == RunState::kQueued && queued == queued_at_.end();
  if (!is_new) --runs_by_state_[transition.before];
  ++runs_by_state_[transition.after];
  if (HasEnded(transition.after)) totals_.CountEndedRun(transition.after);

  if (transition.after == RunState::kQueued) {
    Enqueue(transition.run, now);
  } else if (queued != queued_at_.end()) {
    const Clock::time_point since = queued->second;
    if (transition.after == RunState::kRunning) totals_.TimeWait(now - since);
    if (--queued_by_time_[since] == 0) queued_by_time_.erase(since);
    queued_at_.erase(queued);
  }
}

void Monitor::Apply(const Effect& effect, Clock::time_point now) {
  totals_.Count(effect);
  if (const auto* started = std::get_if<AttemptStarted>(&effect)) {
    live_[started->run] = {started->attempt.number, now, now};
  } else if (const auto* ended = std::get_if<AttemptEnded>(&effect)) {
    live_.erase(ended->run);
  } else if (const auto* gone = std::get_if<WorkerGone>(&effect)) {
    gpus_.erase(gone->worker);
  } else if (std::holds_alternative<SweepDefined>(effect) ||
             std::holds_alternative<SweepRemoved>(effect)) {
    for (auto& [id, vitals] : live_) vitals.listings.reset();
  } else if (const auto* forgotten = std::get_if<RunForgotten>(&effect)) {
    --runs_by_state_[forgotten->state];
  }
}

void Monitor::Enqueue(RunKey run, Clock::time_point now) {
  if (queued_at_.emplace(run, now).second) ++queued_by_time_[now];
}

void Monitor::Take(const Pulse& pulse) {
  if (pulse.id.rank != 0) return;
  const auto found = live_.find(pulse.id.run);
  if (found == live_.end() || found->second.attempt != pulse.id.attempt) return;
  Vitals& vitals = found->second;
  const bool advanced = pulse.step && *pulse.step > vitals.step;  // A report may be repeated.
  const bool validated =
      pulse.validation && (!vitals.validation || pulse.validation->step > vitals.validation->step);
  if (validated) vitals.validation = pulse.validation;
  if (!advanced && !validated && !pulse.started && !pulse.checkpointed) return;
  vitals.progressed_at = Clock::now();
  if (pulse.checkpointed) vitals.saved_at = vitals.progressed_at;
  if (!advanced) return;
  vitals.step = *pulse.step;
  vitals.readings = pulse.readings;
}

std::optional<double> Monitor::ValidationLoss(const std::string& run) const {
  const auto found = live_.find(run);
  if (found == live_.end() || !found->second.validation) return std::nullopt;
  return found->second.validation->loss;
}

void Monitor::TakeGpus(const std::string& worker, GpuReadings gpus) {
  gpus_[worker] = {Clock::now(), std::move(gpus)};
}

Overview Monitor::Collect(Ledger& ledger) {
  const Clock::time_point now = Clock::now();
  const Scheduler& scheduler = ledger.scheduler();
  return {.runs_by_state = runs_by_state_,
          .longest_wait = now - (queued_by_time_.empty() ? now : queued_by_time_.begin()->first),
          .sweeps = CollectSweeps(ledger),
          .runs = CollectRuns(ledger, now),
          .workers = CollectWorkers(scheduler, now),
          .free_slots = scheduler.pool().free_slots(),
          .write_failure = ledger.write_failure(),
          .notices = scheduler.Notices()};
}

std::vector<LiveRun> Monitor::CollectRuns(Ledger& ledger, Clock::time_point now) {
  std::vector<LiveRun> runs;
  runs.reserve(live_.size());
  // One transaction for all the labels, where each would otherwise take and drop a file lock.
  const Database::Transaction reading(ledger.store().database(), Database::Access::kRead);
  for (auto& [id, vitals] : live_) {
    const Run* run = ledger.scheduler().FindRun(id);
    if (run == nullptr || !run->attempt) continue;  // A commit that seemed to fail was stored.
    if (!vitals.listings) {
      vitals.listings = std::make_shared<std::vector<Listing>>(ListingsOf(ledger, *run));
    }
    // A resumed attempt first replays its earlier steps, which are no news.
    const bool is_current = vitals.step >= run->step;
    runs.push_back({.id = id,
                    .listings = vitals.listings,
                    .worker = run->attempt->ranks.front().worker.name,
                    .attempt = vitals.attempt,
                    .ranks = static_cast<int>(run->attempt->ranks.size()),
                    .step = run->step,
                    .steps = run->steps,
                    .evaluating = run->has_result(),
                    .readings = is_current ? vitals.readings : Readings(),
                    .val_loss = is_current ? ValidationLoss(id) : std::nullopt,
                    .progress_age = now - vitals.progressed_at,
                    .checkpoint_age = now - vitals.saved_at});
  }
  return runs;
}

std::vector<LiveWorker> Monitor::CollectWorkers(const Scheduler& scheduler,
                                                Clock::time_point now) const {
  std::vector<LiveWorker> workers;
  for (WorkerSummary& summary : scheduler.Workers()) {
    const auto report = gpus_.find(summary.name);
    const bool fresh = report != gpus_.end() && now - report->second.time < kGpuReportLife;
    workers.push_back({std::move(summary), fresh ? report->second.gpus : GpuReadings()});
  }
  return workers;
}

}  // namespace ablate::server
