#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a metric's name says. In full it is TASK.MEASURE_skip@CONTEXT.
namespace ablate {

enum class Direction { kLower, kHigher, kNeither };  // Which way is good.

struct MetricTraits {
  Direction direction = Direction::kNeither;
  std::string_view unit;
  bool exact = false;  // No seed can change it.
  // It rests on the run's own tokenizer or validation text, and so is in the run's own unit.
  bool per_token = false;
  // It is often near chance for one seed and near 1 for the next, which misleads a t test.
  bool by_sign_flips = false;
};

MetricTraits TraitsOf(std::string_view metric);

// Such as "nats a token; lower is better".
std::string DescribeMetric(std::string_view metric);

// The name without "_skip", and with it.
std::string PlainMetric(std::string_view metric);
std::string SkipMetric(std::string_view metric);

bool IsOfTask(std::string_view metric);

// Whether it says something of a task rather than of a model: chance, majority, contamination or a
// standard error.
bool IsAuxiliary(std::string_view metric);

// The final metrics that are known before any run has reported one.
std::vector<std::string> TrainingMetrics();

}  // namespace ablate
