// What follows training. A trained run is queued again, for an attempt of one rank that evaluates
// its model, while any sweep lacks an evaluation. A sweep that has all it wants gives up its claim,
// so priorities, shares, pauses and cancellations concern only those that still wait.

#include "server/scheduler/scheduler.h"

namespace ablate::server {
namespace {

constexpr size_t kMaxRecentSuites = 1024;

}  // namespace

void Scheduler::Handle(const RankEvaluated& input) {
  if (FindListedRank(input.id) == nullptr) return;
  Entry& entry = runs_.at(input.id.run);
  const std::string& digest = input.report.evaluation;
  if (!entry.run.attempt->evaluations.Has(digest) || entry.run.evaluated.Has(digest)) return;

  const std::vector<Rank> ranks = entry.run.attempt->ranks;
  const std::vector<Crash> crashed_on = entry.run.crashed_on;
  if (recent_suites_.size() == kMaxRecentSuites) recent_suites_.clear();
  Update(entry, [&](Run& run) {
    run.evaluated = *recent_suites_.insert(run.evaluated.With(Suite({digest}))).first;
    run.crashes = 0;
    run.crashed_on.clear();
    effects_.emplace_back(RunEvaluated{run.id, input.id.attempt, input.report});
    // Now rather than when the rank has finished, so that no attempt outlasts its sweep.
    if (run.evaluated.HasAll(run.attempt->evaluations)) {
      EndAttempt(entry, OutcomeName(Outcome::kSucceeded), "", 0);
    }
    DropFulfilledClaims(entry);
  });
  // Another evaluation may be what crashed, so nobody is blamed while one is left.
  health_.CreditProgress(ranks, entry.run.attempt ? std::vector<Crash>() : crashed_on);
}

void Scheduler::DropFulfilledClaims(Entry& entry) {
  Run& run = entry.run;
  const size_t dropped =
      std::erase_if(entry.claims, [&](const Claim& claim) { return Fulfils(run, claim.wanted()); });
  if (run.state == RunState::kDiverged) return;
  if (entry.claims.empty()) {
    // The rest of its evaluations are wanted no more, and it has nothing to save.
    if (run.attempt) EndAttempt(entry, OutcomeName(Outcome::kSucceeded), "", 0);
    run.state = RunState::kSucceeded;
  } else if (dropped > 0 && !HasEnded(run.state) && entry.RevivedState() == RunState::kPaused) {
    run.state = RunState::kPaused;
    if (run.attempt) StopAttempt(run, "");
  }
}

}  // namespace ablate::server
