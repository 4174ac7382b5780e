#include "common/study/statistics/paired_test.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/study/statistics/student.h"

namespace ablate {
namespace {

constexpr double kRounding = 1e-12;  // Relative to the values that were subtracted.
constexpr double kPower = 0.8;

// The chance that all of `count` pairs fall on one given side of their median.
double OneSidedSignTest(double count) { return std::exp2(-count); }

bool WouldSettle(const PairedTest& test, double count, double level, double margin,
                 double equivalence_level) {
  const double size = std::abs(*test.difference.mean);
  // A test of signs can do no better than when all pairs agree.
  const double least_p = test.tied || test.by_sign_flips ? OneSidedSignTest(count) : 0;
  const bool may_differ = size > 0 && 2 * least_p < level;
  // The bet that tests an accuracy's equivalence would go on growing as it has.
  const double rounds = count / static_cast<double>(test.difference.count);
  if (test.by_sign_flips && std::pow(test.p_equivalence.value_or(1), rounds) < equivalence_level) {
    return true;
  }
  const bool may_draw = !test.by_sign_flips && size < margin && least_p < equivalence_level;
  if (test.tied) return may_differ || may_draw;
  // A shifted t distribution stands in for the noncentral one.
  const double error = *test.difference.deviation / std::sqrt(count);
  const auto power = [&](double distance, double tail) {
    return StudentCdf(distance / error + StudentQuantile(tail, count - 1), count - 1);
  };
  if (may_differ && power(size, level / 2) >= kPower) return true;
  return may_draw &&
         power(margin - size, equivalence_level) + power(margin + size, equivalence_level) - 1 >=
             kPower;
}

}  // namespace

PairedTest TestPairs(std::span<const Pair> pairs, double margin, bool exact) {
  std::vector<double> differences;
  double rounding = 0;
  for (const auto& [value, baseline] : pairs) {
    differences.push_back(value - baseline);
    rounding = std::max({rounding, kRounding * std::abs(value), kRounding * std::abs(baseline)});
  }
  PairedTest test{.difference = Summarize(differences)};
  if (pairs.size() < 2) return test;

  const auto count = static_cast<double>(pairs.size());
  double& mean = *test.difference.mean;
  test.tied = *test.difference.deviation <= rounding;
  if (test.tied) {
    if (std::abs(mean) <= rounding) mean = 0;
    test.difference.deviation = 0;
    test.difference.interval = {.low = mean, .high = mean};
    const double one_sided = exact ? 0 : OneSidedSignTest(count);
    test.p = mean == 0 ? 1 : 2 * one_sided;
    if (margin > 0) test.p_equivalence = std::abs(mean) + rounding < margin ? one_sided : 1;
    return test;
  }
  const double error = *test.difference.deviation / std::sqrt(count);
  test.p = 2 * StudentCdf(-std::abs(mean) / error, count - 1);
  if (margin > 0) test.p_equivalence = StudentCdf((std::abs(mean) - margin) / error, count - 1);
  return test;
}

std::vector<double> AdjustByHolm(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.size());
  auto remaining = static_cast<double>(p_values.size());
  double largest = 0;
  for (const size_t i : order) {
    largest = std::max(largest, std::min(1.0, p_values[i] * remaining--));
    adjusted[i] = largest;
  }
  return adjusted;
}

std::optional<int64_t> SeedsNeeded(const PairedTest& test, double level, double margin,
                                   double equivalence_level) {
  const auto enough = [&](int64_t count) {
    return WouldSettle(test, static_cast<double>(count), level, margin, equivalence_level);
  };
  int64_t too_few = test.difference.count;
  int64_t needed = kMaxSeedsNeeded;
  if (too_few < 2 || too_few >= needed || !enough(needed)) return std::nullopt;
  while (needed - too_few > 1) {
    const int64_t middle = std::midpoint(too_few, needed);
    (enough(middle) ? needed : too_few) = middle;
  }
  return needed;
}

}  // namespace ablate
