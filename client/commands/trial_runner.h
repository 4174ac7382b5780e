#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/trials.h"

// Has the engine test variants, and remembers in the cache which have passed.
namespace ablate {

struct CheckOutcome {
  std::string check;
  std::string status;  // passed, failed, warning or skipped.
  std::string detail;  // It may have several lines.
};

struct TrialResult {
  bool passed = false;
  int64_t mixer_parameters = 0;     // Of the variant's first layer.
  int64_t standard_parameters = 0;  // Of a standard layer.
  std::vector<CheckOutcome> checks;
  // The rest is of a Python variant.
  sweep::PythonFacts python;
  std::string flops_fault;  // Why one that has passed has no count.
  std::string cache_fault;  // Why one that decodes has no size of its cache.
  std::optional<double> shared_initial_values;
  // The digest of each file that the result rests on, or "" for one that must stay absent.
  // "$NAME" is an environment variable that must stay unset.
  std::map<std::string, std::string> watched;
};

// A result for each trial, whatever the cache says. A variant that ends the engine has failed.
// Throws Error if the engine or its Python is missing.
std::vector<TrialResult> RunTrials(const std::vector<sweep::Trial>& trials);

// Such as "my_mixer even options.my_mixer.window=8".
std::string TrialLabel(const sweep::Trial& trial);

// Indented lines in columns, with a line break after each.
std::string DescribeChecks(const std::vector<CheckOutcome>& checks);

// Judges that run the trials which have not passed before, and throw BadInput if one fails.
// The first passes over built-in variants only where there is no engine, and the second always.
void JudgeAllVariants(std::vector<sweep::Trial>& trials);
void JudgePythonVariants(std::vector<sweep::Trial>& trials);

}  // namespace ablate
