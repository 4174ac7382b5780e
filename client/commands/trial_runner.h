#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/sweep/trials.h"

// Has the engine test variants, and remembers in the cache which have passed.
namespace ablate {

struct CheckOutcome {
  std::string check;
  std::string status;  // passed, failed, warning or skipped.
  std::string detail;  // It may have several lines.
};

struct TrialResult {
  bool passed = false;
  int64_t python_parameters = 0;    // Of all the Python layers.
  int64_t mixer_parameters = 0;     // Of the variant's first layer.
  int64_t standard_parameters = 0;  // Of a standard layer.
  std::vector<CheckOutcome> checks;
};

// A result for each trial, whatever the cache says. A variant that ends the engine has failed.
// Throws Error if the engine or its Python is missing.
std::vector<TrialResult> RunTrials(const std::vector<Trial>& trials);

// Such as "my_mixer even options.my_mixer.window=8".
std::string TrialLabel(const Trial& trial);

// Indented lines in columns, with a line break after each.
std::string DescribeChecks(const std::vector<CheckOutcome>& checks);

// Judges that run the trials which have not passed before, and throw BadInput if one fails.
// The first passes over built-in variants only where there is no engine, and the second always.
std::vector<int64_t> JudgeAllVariants(const std::vector<Trial>& trials);
std::vector<int64_t> JudgePythonVariants(const std::vector<Trial>& trials);

}  // namespace ablate
