#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/study/statistics/cells.h"
#include "common/study/statistics/looks.h"
#include "common/study/statistics/paired_test.h"

namespace ablate {

enum class Verdict { kNone, kBaseline, kBetter, kWorse, kEquivalent, kUnresolved };

// Why a verdict is kNone (the first three) or kUnresolved.
enum class Reason {
  kNone,
  kNotMeasured,
  kNoBaseline,
  kOtherUnit,  // Its reference has another tokenizer or validation text.
  kDiverged,   // The seeds that are left would flatter the cell.
  kBaselineDiverged,
  kNoPairs,
  kOnePair,
  kNoDirection,  // It differs, in a metric of which neither way is better.
  kSeedNoise,
  kUnfinished,  // With adaptive seeds, it has not had its last look.
  kTuning,
  kTuningStopped,  // A trial has failed or was cancelled.
  kAtEdge,         // Its best value is the lowest or the highest that was tried.
  kBaselineAtEdge,
  kTooFewSeeds,  // The sign-flip test could not pass with so few, whatever their values.
  kTooFewRungs,  // For a trend.
  kSearching,
  kSearchStopped,  // A trial has failed or was cancelled.
};

// As scripts see them, such as "seed_noise". Empty for kNone.
std::string_view NameOf(Verdict verdict);
std::string_view NameOf(Reason reason);

// A cell against its reference, on the seeds at which both have a value.
struct Finding {
  Cell cell;
  std::string metric;  // That of the cell's values: under skip, a reference's may be the plain one.
  PairedTest test;
  std::optional<double> p_adjusted;
  std::optional<double> p_equivalence_adjusted;
  Verdict verdict = Verdict::kNone;
  Reason reason = Reason::kNone;
  std::optional<int64_t> seeds_needed;  // In all, and up to kMaxSeedsNeeded.

  // Whether it is unresolved for want of seeds. Only then may it have `seeds_needed`.
  bool lacks_seeds() const {
    return reason == Reason::kSeedNoise || reason == Reason::kTooFewSeeds;
  }
};

// By the metric's own test. `looks` is null for a fixed number of seeds, here and below.
PairedTest TestMetric(std::span<const Pair> pairs, std::string_view metric, double margin,
                      const Looks* looks);

// With fewer, none of so many comparisons can be better or worse, whatever the values.
int64_t FewestSeeds(std::string_view metric, int64_t comparisons, const Looks* looks);

// A finding for each of GroupIntoCells' cells. The tests of a difference are one family for Holm's
// adjustment, and those of equivalence another. A `margin` of 0 is none.
std::vector<Finding> Judge(std::vector<Cell> cells, std::string_view metric, double margin = 0);

// Whether the cell can have a test of this metric. No result changes that.
bool IsCompared(const Cell& cell, std::string_view metric);

// Like Judge, with p values and intervals that allow for the looks, and without AddDetails.
// Each family is of all cells that are compared, also those that have no test yet. A baseline's
// seeds beyond a cell's last have no bearing on that cell.
std::vector<Finding> JudgeAtLook(std::vector<Cell> cells, std::string_view metric, double margin,
                                 const Looks& looks);

// Adds what no verdict rests on, and so no look needs: `seeds_needed`, the intervals of sign-flip
// tests, and kTooFewSeeds in place of kSeedNoise.
void AddDetails(std::vector<Finding>& findings, double margin, const Looks* looks);

}  // namespace ablate
