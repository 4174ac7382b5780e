#include "common/study/statistics/summary.h"

#include <cmath>

#include "common/study/statistics/student.h"

namespace ablate {

Summary Summarize(std::span<const double> values) {
  if (values.empty()) return {};
  // Welford's method: equal values give exactly their value, and no spread.
  double count = 0;
  double mean = 0;
  long double squares = 0;  // The square of a broken model's perplexity may not fit a double.
  for (const double value : values) {
    const double step = value - mean;
    mean += step / ++count;
    squares += static_cast<long double>(step) * (value - mean);
  }
  if (values.size() == 1) return {.count = 1, .mean = mean};
  const auto deviation = static_cast<double>(std::sqrt(squares / (count - 1)));
  const double reach = StudentQuantile(1 - kAlpha / 2, count - 1) * (deviation / std::sqrt(count));
  return {.count = std::ssize(values),
          .mean = mean,
          .deviation = deviation,
          .interval = Interval{.low = mean - reach, .high = mean + reach}};
}

}  // namespace ablate
