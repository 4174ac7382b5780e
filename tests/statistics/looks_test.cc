#include "common/study/statistics/looks.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "common/study/statistics/student.h"

namespace ablate {
namespace {

TEST(Looks, OneLookIsThePlainTest) {
  const Looks& looks = Looks::Between(5, 5);
  for (const double p : {0.0, 1e-20, 1e-4, 0.03, 0.5, 0.9}) {
    EXPECT_DOUBLE_EQ(*looks.Adjust(p, 5), p);
  }
  const Summary summary = Summarize(std::vector{1.0, 2.0, 4.0, 8.0, 16.0});
  EXPECT_NEAR(looks.IntervalOf(summary)->high, summary.interval->high, 1e-9);
  EXPECT_FALSE(looks.Adjust(0.01, 4));
  EXPECT_FALSE(looks.IntervalOf(Summarize(std::vector{1.0, 2.0})));
}

TEST(Looks, AdjustedValuesRiseAndLieBetweenThePlainOneAndBonferronis) {
  for (const auto& [first, last] : {std::pair(2, 3), std::pair(3, 12), std::pair(2, 100)}) {
    const Looks& looks = Looks::Between(first, last);
    const double weights = 1 + (last - first) / Looks::kLastLookWeight;
    double smaller = 0;
    for (int step = 0; step < 200; ++step) {
      const double p = 1e-12 * std::pow(1.14, step);
      const double adjusted = *looks.Adjust(p, last);
      ASSERT_GE(adjusted, std::max(p, smaller)) << last << " at " << p;
      ASSERT_LE(adjusted, p * weights * (1 + 1e-9)) << last << " at " << p;
      smaller = adjusted;
    }
  }
}

// Of sequences of normal values of mean 0, the share that passes at `level` at some look.
double ShareThatCrosses(int first, int last, double level, int sequences) {
  const Looks& looks = Looks::Between(first, last);
  std::mt19937 random(last);
  std::normal_distribution<double> normal;
  int crossed = 0;
  for (int sequence = 0; sequence < sequences; ++sequence) {
    double sum = 0;
    double squares = 0;
    for (int count = 1; count <= last; ++count) {
      const double value = normal(random);
      sum += value;
      squares += value * value;
      if (count < first || sum < 0) continue;
      const double t = sum * std::sqrt((count - 1) / (count * squares - sum * sum));
      if (*looks.Adjust(StudentCdf(-t, count - 1), count) >= level) continue;
      ++crossed;
      break;
    }
  }
  return static_cast<double>(crossed) / sequences;
}

TEST(Looks, TheBoundIsExactForTwoLooksAndCloseForTen) {
  constexpr int kSequences = 100'000;
  const auto error = [](double level) { return 3 * std::sqrt(level / kSequences); };
  EXPECT_NEAR(ShareThatCrosses(2, 3, 0.1, kSequences), 0.1, error(0.1));
  EXPECT_NEAR(ShareThatCrosses(7, 8, 0.1, kSequences), 0.1, error(0.1));
  for (const double level : {0.025, 0.005}) {
    const double share = ShareThatCrosses(3, 12, level, kSequences);
    EXPECT_LE(share, level + error(level));
    EXPECT_GE(share, 0.85 * level - error(level));
  }
}

}  // namespace
}  // namespace ablate
