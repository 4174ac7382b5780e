#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace ablate {

// The error rate of every interval, and of every family of tests.
inline constexpr double kAlpha = 0.05;

struct Interval {
  double low = 0;
  double high = 0;
};

struct Summary {
  int64_t count = 0;
  std::optional<double> mean;        // Needs one value.
  std::optional<double> deviation;   // The sample standard deviation. Needs two values.
  std::optional<Interval> interval;  // The mean's 95% Student t interval. Needs two values.
};

// The values must be finite.
Summary Summarize(std::span<const double> values);

}  // namespace ablate
