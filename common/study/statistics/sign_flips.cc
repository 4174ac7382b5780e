#include "common/study/statistics/sign_flips.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <random>
#include <vector>

#include "common/study/statistics/looks.h"

namespace ablate {
namespace {

// Sums that are closer are equal: 0.3 - 0.2 is not 0.1 in floating point.
constexpr double kSameSum = 1e-12;
constexpr double kIntervalSteps = 1e9;  // From 0 to 1.

// With several looks, this share of the error rate goes to all pairs having one sign. That may be
// checked at every look for the price of one, since n + 1 pairs agree only if the first n do.
constexpr double kShareOfAgreement = 0.5;
// The rest is divided among the last look and those from here on. With fewer pairs, a p value is
// too coarse to pass at such a share unless they all agree.
constexpr int kFirstFullLook = 10;

bool HasTest(int64_t count, std::optional<LookRange> looks) {
  return count >= 2 && (!looks || (count >= looks->first && count <= looks->last));
}

bool HasSeveralLooks(std::optional<LookRange> looks) { return looks && looks->first < looks->last; }

// Of the error rate, for the sign-flip test at this count.
double ShareOfLook(LookRange looks, int64_t count) {
  const int first = std::clamp(kFirstFullLook, looks.first, looks.last);
  if (count < first) return 0;
  const double weight = count == looks.last ? Looks::kLastLookWeight : 1;
  return (1 - kShareOfAgreement) * weight / (looks.last - first + Looks::kLastLookWeight);
}

// Some of the differences, whose signs are flipped.
struct Flipped {
  double sum = 0;
  double count = 0;
};

// Every subset or, of too many values, the empty one and random ones.
std::vector<Flipped> SubsetsOf(std::span<const double> values, uint64_t seed) {
  constexpr size_t kMostSubsets = size_t{1} << (kMaxCountedPairs / 2);
  const bool is_whole = std::ssize(values) <= kMaxCountedPairs / 2;
  std::vector<Flipped> subsets(is_whole ? size_t{1} << values.size() : kMostSubsets);
  std::mt19937_64 random(seed);
  for (size_t index = 1; index < subsets.size(); ++index) {
    uint64_t bits = index;
    for (size_t i = 0; i < values.size(); ++i, bits >>= 1) {
      if (!is_whole && i % 64 == 0) bits = random();
      const auto is_in = static_cast<double>(bits & 1);
      subsets[index].sum += is_in * values[i];
      subsets[index].count += is_in;
    }
  }
  return subsets;
}

// One-sided tests of where the differences' centre lies. A choice of signs is a subset of the first
// half and one of the second, so sorting the two halves' sums counts all choices.
class FlipTest {
 public:
  FlipTest(std::span<const Pair> pairs, std::optional<LookRange> looks) : looks_(looks) {
    differences_.reserve(pairs.size());
    for (const auto& [value, baseline] : pairs) differences_.push_back(value - baseline);
    early_ = SubsetsOf(std::span(differences_).first(pairs.size() / 2), 1);
    late_ = SubsetsOf(std::span(differences_).subspan(pairs.size() / 2), 2);
  }

  // For the claim that the centre is above `centre` if `side` is 1, and below it if that is -1.
  double PValue(double centre, double side) const {
    if (!HasSeveralLooks(looks_)) return ShareAsExtreme(centre, side);
    const double p = std::min(1.0, ChanceOfAgreement(centre, side) / kShareOfAgreement);
    const double share = ShareOfLook(*looks_, std::ssize(differences_));
    return share == 0 ? p : std::min(p, ShareAsExtreme(centre, side) / share);
  }

  // The interval's low end if `side` is 1, and its high end if that is -1.
  std::optional<double> Bound(double side) const {
    const auto is_rejected = [&](int64_t step) {
      return 2 * PValue(side * static_cast<double>(step) / kIntervalSteps, side) < kAlpha;
    };
    const auto [least, most] = std::ranges::minmax(differences_);
    const double reach = std::max(std::abs(least), std::abs(most));
    int64_t kept = std::llround(reach * kIntervalSteps) + 1;
    int64_t rejected = -kept;
    if (!is_rejected(rejected)) return std::nullopt;
    while (kept - rejected > 1) {
      const int64_t middle = std::midpoint(rejected, kept);
      (is_rejected(middle) ? rejected : kept) = middle;
    }
    return kept == 0 ? 0 : side * static_cast<double>(kept) / kIntervalSteps;
  }

 private:
  // Flipping a subset leaves the sum as extreme unless the subset itself lies on that side.
  double ShareAsExtreme(double centre, double side) const {
    const auto sorted_sums = [&](const std::vector<Flipped>& subsets) {
      std::vector<double> sums;
      sums.reserve(subsets.size());
      for (const auto& [sum, count] : subsets) sums.push_back(side * (sum - count * centre));
      std::ranges::sort(sums);
      return sums;
    };
    const std::vector<double> late = sorted_sums(late_);
    size_t fitting = late.size();
    size_t choices = 0;
    for (const double early : sorted_sums(early_)) {
      while (fitting > 0 && early + late[fitting - 1] > kSameSum) --fitting;
      choices += fitting;
    }
    return static_cast<double>(choices) / static_cast<double>(early_.size() * late_.size());
  }

  // 1 unless all that differ from the centre lie on that side.
  double ChanceOfAgreement(double centre, double side) const {
    double chance = 1;
    for (const double difference : differences_) {
      if (side * (difference - centre) < -kSameSum) return 1;
      if (side * (difference - centre) > kSameSum) chance /= 2;
    }
    return chance;
  }

  std::vector<double> differences_;
  std::optional<LookRange> looks_;
  std::vector<Flipped> early_;
  std::vector<Flipped> late_;
};

// The p value of the claim that the mean difference is above -margin if `side` is 1, and below the
// margin if that is -1. Flipping signs about the margin would need symmetric differences, and would
// pass an arm whose failures are too rare to have shown. So a stake is multiplied at each pair by
// (1 + side * difference) / (1 - margin), which is never negative, and is at most 1 on average if
// the claim is false. By Ville's inequality it then ever grows k-fold with a chance of 1 / k at
// most.
double BetOnMargin(std::span<const Pair> pairs, double margin, double side) {
  if (margin >= 1) return 0;
  double log_stake = 0;
  for (const auto& [value, baseline] : pairs) {
    log_stake += std::log(std::max(0.0, 1 + side * (value - baseline)) / (1 - margin));
  }
  return std::min(1.0, std::exp(-log_stake));
}

}  // namespace

PairedTest TestBySignFlips(std::span<const Pair> pairs, double margin,
                           std::optional<LookRange> looks) {
  const PairedTest plain = TestPairs(pairs);
  PairedTest test{.difference = plain.difference, .tied = plain.tied, .by_sign_flips = true};
  test.difference.interval.reset();
  if (!HasTest(std::ssize(pairs), looks)) return test;
  const FlipTest flips(pairs, looks);
  test.p = std::min({1.0, 2 * flips.PValue(0, 1), 2 * flips.PValue(0, -1)});
  if (margin > 0) {
    test.p_equivalence = std::max(BetOnMargin(pairs, margin, 1), BetOnMargin(pairs, margin, -1));
  }
  return test;
}

std::optional<Interval> SignFlipInterval(std::span<const Pair> pairs,
                                         std::optional<LookRange> looks) {
  if (!HasTest(std::ssize(pairs), looks)) return std::nullopt;
  const FlipTest flips(pairs, looks);
  const std::optional<double> low = flips.Bound(1);
  if (!low) return std::nullopt;
  return Interval{.low = *low, .high = *flips.Bound(-1)};
}

int64_t FewestSignFlipPairs(double level, std::optional<LookRange> looks) {
  double least_p = HasSeveralLooks(looks) ? 1 / kShareOfAgreement : 1;  // Of one pair.
  int64_t count = 1;
  for (; least_p >= level; ++count) least_p /= 2;
  return count;
}

int64_t FewestEquivalentPairs(double level, double margin) {
  if (margin >= 1) return 2;
  return 1 + static_cast<int64_t>(std::clamp(std::log(level) / std::log1p(-margin), 1.0, 1e18));
}

}  // namespace ablate
