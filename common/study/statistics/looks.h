#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/study/statistics/summary.h"

namespace ablate {

// A group-sequential t test, which may be looked at after each count of values from `first` to
// `last`. Its p values and intervals hold whatever decided at which of those counts to stop.
//
// Every look has the same nominal level, but for the last, which has kLastLookWeight times that.
// The chance to cross at any look is bounded by the chance to cross at the first, plus for each
// later one the chance to cross there and not at the look before. Those are exact for normal values
// of unknown variance.
class Looks {
 public:
  static constexpr double kLastLookWeight = 4;

  // Needs 2 <= first <= last. Each pair is worked out once, and kept. Thread-safe.
  static const Looks& Between(int first, int last);

  int first() const { return first_; }
  int last() const { return last_; }

  // The least error rate, over all looks, at which this look's one-sided t test would pass. Empty
  // where there is no look.
  std::optional<double> Adjust(double one_sided_p, int64_t count) const;

  // The repeated 95% interval of the mean: 19 times in 20, those of all looks hold it.
  std::optional<Interval> IntervalOf(const Summary& summary) const;

 private:
  Looks(int first, int last);

  double WeightOf(int64_t count) const { return count == last_ ? 1 : 1 / kLastLookWeight; }
  // These take the last look's nominal level. The second interpolates the first.
  double CrossingChance(double level) const;
  double TabledCrossingChance(double level) const;

  int first_;
  int last_;
  std::vector<double> inflation_;  // CrossingChance(level) / level, at falling levels.
  std::vector<double> reach_;      // Of each look's interval, in standard errors.
};

}  // namespace ablate
