#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/study/statistics/paired_test.h"

// The sign-flip test, for accuracies that are near chance for one seed and near 1 for the next. If
// two arms are alike, each seed's difference is as likely to have the other sign, whatever their
// distribution. So p is the share of all choices of signs whose sum is as extreme as the real one.
namespace ablate {

// With more pairs it counts among 2^28 choices of signs, drawn with a fixed seed in such a way that
// the error rate still holds.
inline constexpr int kMaxCountedPairs = 28;

// The counts of pairs after which a test may be looked at.
struct LookRange {
  int first = 0;
  int last = 0;
};

// The values are of the size of shares. With `looks`, the p values hold whatever decided at which
// of them to stop, and are empty at any other count. It leaves the interval empty.
PairedTest TestBySignFlips(std::span<const Pair> pairs, double margin = 0,
                           std::optional<LookRange> looks = {});

// All differences that the test would not reject, to nine decimals. Empty where it can reject none.
// It costs some thirty tests.
std::optional<Interval> SignFlipInterval(std::span<const Pair> pairs,
                                         std::optional<LookRange> looks = {});

// The fewest pairs with which a difference can have a p value below `level`.
int64_t FewestSignFlipPairs(double level, std::optional<LookRange> looks = {});

// The same for equivalence within a margin above 0, which is soonest shown by ties.
int64_t FewestEquivalentPairs(double level, double margin);

}  // namespace ablate
