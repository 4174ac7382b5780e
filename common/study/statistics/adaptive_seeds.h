#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "common/study/statistics/verdicts.h"
#include "common/study/submission.h"

namespace ablate {

inline constexpr int kMaxAdaptiveSeeds = 100;

// Throws BadInput unless 2 <= min <= max <= kMaxAdaptiveSeeds, the margin is finite and not
// negative, and the metric is one of which more, or less, is better.
void Validate(const SeedRule& rule);

// The course that a sweep with a SeedRule has taken, replayed from its results.
//
// It goes in rounds. Look n takes place once every open cell and its baseline have their n lowest
// seeds, and each cell that it leaves open gets one more. No look sees a later seed, so neither the
// order in which runs end nor any further results can change the course.
//
// A run that has ended without a value (failed, cancelled, or succeeded without the metric) stops
// its cell, or a baseline's cells, and the others go on. Once it has a value the course is as if it
// had never failed, which may leave a run needless that was wanted before. In all other cases, more
// results only add to what is wanted.
class AdaptiveSeeds {
 public:
  // The values are those of the rule's metric, and a baseline's those of its PlainMetric. Runs that
  // are not wanted yet may be there or not. The rule must be valid.
  AdaptiveSeeds(const std::vector<RunResult>& runs, SeedRule rule);

  const SeedRule& rule() const { return rule_; }
  bool Wants(const RunResult& run) const;

  // The findings on the wanted ones of these runs, which have the values of `metric`. For the
  // rule's own metric and margin, a cell has the verdict that stopped it.
  std::vector<Finding> Judge(const std::vector<RunResult>& runs, std::string_view metric,
                             double margin) const;

 private:
  struct Course {
    int seeds = 0;
    bool open = false;
    Verdict verdict = Verdict::kNone;  // At its last look.
  };

  uint64_t LastSeed(int count) const;
  std::vector<Course> Replay(const std::vector<Cell>& cells) const;

  SeedRule rule_;
  std::vector<uint64_t> seeds_;  // The sweep's, rising.
  std::map<CellLabels, Course> courses_;
};

// For each of the runs, whether the sweep should have it by now.
std::vector<bool> RunsWanted(const std::vector<RunResult>& runs, const SeedRule& rule);

}  // namespace ablate
