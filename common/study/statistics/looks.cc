#include "common/study/statistics/looks.h"

#include <algorithm>
#include <boost/math/quadrature/gauss.hpp>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "common/base/threads.h"
#include "common/study/statistics/student.h"

namespace ablate {
namespace {

// The table runs from a level of 1/2 down to 5e-13.
constexpr double kHighestLevel = 0.5;
constexpr int kStepsInHalving = 2;
constexpr int kTableSteps = 40 * kStepsInHalving;

// The chance that the t statistic of `count` values of mean 0 is above `bound`, and that of all but
// the last value is below `earlier_bound`. Neither bound is negative.
//
// The earlier statistic is sqrt((n - 2) / n) * (t - sin a) / cos a. The angle a, which says how far
// the last value lies from the mean, is independent of t, with a density in proportion to
// cos(a)^(n - 3). So at each angle the event is a range of t.
double NewCrossingChance(double count, double bound, double earlier_bound) {
  constexpr double kRightAngle = std::numbers::pi / 2;
  const double slope = earlier_bound * std::sqrt(count / (count - 2));
  const double highest = std::hypot(1.0, slope);
  if (bound >= highest) return 0;
  const double middle = std::atan2(1.0, slope);
  const double half_width = std::acos(bound / highest);
  const double above = StudentCdf(-bound, count - 1);
  const double integral = boost::math::quadrature::gauss<double, 30>::integrate(
      [&](double angle) {
        const double limit = std::sin(angle) + slope * std::cos(angle);
        return std::pow(std::cos(angle), count - 3) * (above - StudentCdf(-limit, count - 1));
      },
      std::max(middle - half_width, -kRightAngle), std::min(middle + half_width, kRightAngle));
  return integral * std::numbers::inv_sqrtpi * std::tgamma((count - 1) / 2) /
         std::tgamma((count - 2) / 2);
}

}  // namespace

const Looks& Looks::Between(int first, int last) {
  static Mutex mutex;
  static std::map<std::pair<int, int>, Looks> known ABLATE_GUARDED_BY(mutex);
  const MutexLock lock(mutex);
  auto found = known.find({first, last});
  if (found == known.end()) found = known.emplace(std::pair(first, last), Looks(first, last)).first;
  return found->second;
}

Looks::Looks(int first, int last) : first_(first), last_(last) {
  for (int step = 0; step <= kTableSteps; ++step) {
    const double level = kHighestLevel * std::exp2(-static_cast<double>(step) / kStepsInHalving);
    inflation_.push_back(CrossingChance(level) / level);
  }
  double low = 0;
  double high = kAlpha;
  for (int halving = 0; halving < 60; ++halving) {
    const double level = std::midpoint(low, high);
    (TabledCrossingChance(level) <= kAlpha / 2 ? low : high) = level;
  }
  for (int count = first; count <= last; ++count) {
    reach_.push_back(-StudentQuantile(low * WeightOf(count), count - 1));
  }
}

double Looks::CrossingChance(double level) const {
  const auto bound_at = [&](int count) {
    return -StudentQuantile(level * WeightOf(count), count - 1);
  };
  double chance = level * WeightOf(first_);
  for (int count = first_ + 1; count <= last_; ++count) {
    chance += NewCrossingChance(count, bound_at(count), bound_at(count - 1));
  }
  return chance;
}

double Looks::TabledCrossingChance(double level) const {
  if (level > kHighestLevel) return first_ == last_ ? level : 1;
  const double step = kStepsInHalving * std::log2(kHighestLevel / level);
  // Beyond the table, Bonferroni's bound.
  if (step >= kTableSteps) return level * (1 + (last_ - first_) / kLastLookWeight);
  const auto below = static_cast<size_t>(step);
  const double inflation =
      std::lerp(inflation_[below], inflation_[below + 1], step - std::floor(step));
  return std::min(1.0, level * inflation);
}

std::optional<double> Looks::Adjust(double one_sided_p, int64_t count) const {
  if (count < first_ || count > last_) return std::nullopt;
  return TabledCrossingChance(one_sided_p / WeightOf(count));
}

std::optional<Interval> Looks::IntervalOf(const Summary& summary) const {
  if (summary.count < first_ || summary.count > last_) return std::nullopt;
  const double error = *summary.deviation / std::sqrt(static_cast<double>(summary.count));
  const double reach = reach_[summary.count - first_] * error;
  return Interval{.low = *summary.mean - reach, .high = *summary.mean + reach};
}

}  // namespace ablate
