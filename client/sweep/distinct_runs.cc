#include "client/sweep/distinct_runs.h"

#include <algorithm>
#include <format>

#include "common/core/identity/identity.h"
#include "common/study/placed_run.h"

namespace ablate::sweep {
namespace {

std::string KeyOfCandidate(const Candidate& candidate) {
  const SweepRun& run = candidate.run;
  const std::string key = run.id.empty() ? RunId(run.spec) + candidate.python_files : run.id;
  // A search has its row even where it comes to the runs of another arm.
  return IsSearched(run.labels) ? key + run.labels.placement : key;
}

}  // namespace

void DistinctRuns::Add(const Cell& cell, std::vector<Candidate> candidates) {
  std::map<std::string, const Candidate*> listed;
  const Candidate* repeat = nullptr;
  for (const Candidate& candidate : candidates) {
    if (!IsAskedFor(sweep_, candidate.tuned)) continue;
    const std::string key = KeyOfCandidate(candidate);
    if (const auto first = index_by_key_.find(key); first != index_by_key_.end()) {
      NoteRepeat(cell, candidate.run.labels, candidates_[first->second].run.labels);
      return;
    }
    if (!listed.emplace(key, &candidate).second) repeat = &candidate;
  }
  if (repeat != nullptr && listed.size() > 1) {
    repeat->tuned->where.Fail(
        std::format("{} {} gives the same run as {}; list values that are further apart",
                    repeat->tuned->key, DumpJson(repeat->tuned->value),
                    DumpJson(listed.at(KeyOfCandidate(*repeat))->tuned->value)));
  }
  if (repeat != nullptr) {
    candidates = {*repeat};
    candidates.front().tuned = nullptr;
  }

  kept_arms_.insert(cell.named);
  for (Candidate& candidate : candidates) {
    const std::string key = KeyOfCandidate(candidate);
    const bool yields = !IsAskedFor(sweep_, candidate.tuned) && listed.contains(key);
    if (yields || !index_by_key_.emplace(key, candidates_.size()).second) continue;
    if (candidate.tuned != nullptr) candidate.run.labels.tuned = GridLabel({candidate.tuned});
    candidates_.push_back(std::move(candidate));
  }
}

void DistinctRuns::NoteRepeat(const Cell& cell, const CellLabels& repeat, const CellLabels& first) {
  if (cell.named != nullptr && first.arm != repeat.arm) {
    twins_.emplace(cell.named, first.arm);
    if (repeat.grid == "{}") return;
    notes_.Add(std::format("at grid point {}, arm {} is the design of {}, and is left out",
                           repeat.grid, repeat.arm, first.arm));
  } else if (first.variant != repeat.variant) {
    notes_.Add(std::format("{} has the code and options of {}, so they are one run, shown as {}",
                           repeat.variant, first.variant, first.variant));
  } else if (first.grid != repeat.grid) {
    notes_.Add(std::format("grid point {} gives the same runs as {}{}, and is left out",
                           repeat.grid, first.grid,
                           cell.named != nullptr ? " in arm " + repeat.arm : ""));
  }
}

void DistinctRuns::RequireEveryArm() const {
  for (const Arm& arm : sweep_.arms) {
    if (kept_arms_.contains(&arm)) continue;
    arm.where.Fail(std::format(
        "{} and {} are one design{}, with the same runs; change or remove arm {}", arm.name,
        twins_.at(&arm), sweep_.tune ? " at a value that tuning may try" : "", arm.name));
  }
  if (sweep_.tune && std::ranges::none_of(candidates_, &Candidate::tuned)) {
    sweep_.tune->values.front().where.Fail(
        std::format("these values of {} make no difference to any arm, so there is nothing to tune",
                    sweep_.tune->tuning.key));
  }
}

}  // namespace ablate::sweep
