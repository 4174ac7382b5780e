#include "server/coordinator/ledger.h"

#include <algorithm>
#include <format>
#include <utility>

#include "server/coordinator/log.h"
#include "server/store/origins.h"
#include "server/store/text.h"

namespace ablate::server {
namespace {

constexpr Time kLongestGap{1'000};

std::vector<SweepSubmitted::Wanted> WantedOf(const std::vector<RunDefinition>& runs) {
  std::vector<SweepSubmitted::Wanted> wanted;
  wanted.reserve(runs.size());
  for (const RunDefinition& run : runs) {
    wanted.push_back(
        {run.id, run.steps, run.execution, run.evaluations, run.needs_code, run.labels->arm});
  }
  return wanted;
}

}  // namespace

Store::Journal JournalFor(const std::filesystem::path& dir, std::string_view network) {
  if (network.empty()) return Store::Journal::kWriteAhead;
  Log(
      std::format("warning: {} is on {}, so the database uses a rollback journal: it is slower, "
                  "and a long outside query holds up the coordinator",
                  dir.string(), network));
  return Store::Journal::kRollback;
}

Ledger::Memory::Memory(const SchedulerPolicy& policy, Store& store, Time now)
    : scheduler(policy, store.Load(), now), board(scheduler) {
  for (const auto& [name, sweep] : scheduler.sweeps()) {
    board.SetReserve(name, RunsInReserve(store.database(), name));
  }
}

Ledger::Ledger(const Folder& folder, SchedulerPolicy policy, Observer observer)
    : policy_(std::move(policy)),
      observer_(std::move(observer)),
      store_(folder.path(), JournalFor(folder.path(), folder.NetworkFileSystem())) {
  memory();
}

StatusDraft Ledger::CollectStatus(const std::string& sweep, int max_runs) {
  return memory().board.Collect(sweep, max_runs, write_failure_);
}

Database& Ledger::Write() {
  if (!transaction_) {
    transaction_.emplace(store_.database());
    rows_changed_before_ = store_.database().RowsChanged();
  }
  return store_.database();
}

Effects Ledger::Apply(const Input& input) {
  ++inputs_;
  Effects effects = memory().scheduler.Apply(Now(), input);
  if (effects.empty()) return effects;
  Write();
  store_.Record(effects);
  for (const Effect& effect : effects) Note(effect);
  return effects;
}

SweepDefined Ledger::Submit(const std::string& sweep, int priority,
                            const std::vector<RunDefinition>& runs, const Design& design,
                            const Origin& origin) {
  StatusBoard& board = memory().board;  // Before the store gets ahead of the scheduler.
  RecordOrigin(Write(), sweep, origin, runs, design);
  DefineSweep(Write(), sweep, priority, runs, design);
  // The course so far is replayed first, so that the runs that it started go on undisturbed.
  const Effects effects = Apply(SweepSubmitted{
      sweep, design.has_procedure() ? WantedOf(TakeUpRuns(Write(), sweep)) : WantedOf(runs),
      priority});
  auto counts = std::get<SweepDefined>(*std::ranges::find_if(
      effects, [](const Effect& effect) { return std::holds_alternative<SweepDefined>(effect); }));
  counts.in_reserve = RunsInReserve(Write(), sweep);
  board.RecountSweep(sweep);
  board.SetReserve(sweep, counts.in_reserve);
  news_.log.push_back(std::format("sweep {} submitted: {} reused, {} new, {} dropped", sweep,
                                  counts.reused, counts.added, counts.dropped));
  return counts;
}

void Ledger::Advance(const std::string& sweep) {
  if (scheduler().sweeps().at(sweep).hold.cancelled) return;
  const std::vector<RunDefinition> runs = TakeUpRuns(Write(), sweep);
  if (runs.empty()) return;
  Apply(SweepExtended{sweep, WantedOf(runs)});
  memory().board.CountRunsFromReserve(sweep, RunsInReserve(Write(), sweep));
  news_.log.push_back(std::format("sweep {} takes up {} more of its runs, for the open verdicts",
                                  sweep, runs.size()));
}

Ledger::News Ledger::Commit() {
  if (!transaction_) return Conclude(write_failure_);
  while (const std::optional<std::string> sweep = memory().board.NextAtALook()) Advance(*sweep);
  transaction_->Commit();
  const bool wrote = store_.database().RowsChanged() != rows_changed_before_;
  return Conclude(wrote ? "" : write_failure_);
}

Ledger::News Ledger::RollBack(const std::string& cause) {
  memory_.reset();
  news_ = {};
  return Conclude("the coordinator cannot write: " + Abridged(cause, 1000));
}

Ledger::News Ledger::Conclude(const std::string& write_failure) {
  transaction_.reset();
  if (write_failure != write_failure_) {
    write_failure_ = write_failure;
    news_.status_changed = true;
  }
  return std::exchange(news_, {});
}

Ledger::Memory& Ledger::memory() {
  if (!memory_) memory_.emplace(policy_, store_, Now());
  return *memory_;
}

// Time stands still while the coordinator does, as on a suspended laptop or a stalled disk: no
// worker could have renewed its lease then.
Time Ledger::Now() {
  const Time elapsed = std::chrono::floor<Time>(Clock::now() - clock_read_at_);
  clock_read_at_ += elapsed;
  return now_ += std::min(elapsed, kLongestGap);
}

void Ledger::Note(const Effect& effect) {
  if (observer_) observer_(effect);
  const auto* changed = std::get_if<RunChanged>(&effect);
  if (changed != nullptr) memory().board.RecountRun(changed->run.id);
  if (changed == nullptr || changed->run.state != changed->before) news_.status_changed = true;
  if (const auto* removed = std::get_if<SweepRemoved>(&effect)) {
    memory().board.RemoveSweep(removed->name);
  }
  if (const auto* reassigned = std::get_if<AssignmentsChanged>(&effect)) {
    news_.reassigned_workers.insert(reassigned->worker);
  }
  if (std::string line = NewsOf(effect); !line.empty()) news_.log.push_back(std::move(line));
}

}  // namespace ablate::server
