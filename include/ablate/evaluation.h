#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ablate/measurements.h"
#include "ablate/run_spec.h"

// One thing to measure on a trained model. Its text is already token ids, so that the engine needs
// no tokenizer. As a file it is named by its digest, and a run stores one result for each digest.
namespace ablate {

enum class Measure {
  kMultipleChoice,  // Is the gold choice the likeliest?
  kLastWord,        // Perplexity and greedy accuracy of each row's one choice.
  kPerplexity,      // Each row's one choice has a whole document as its continuation.
  kIndicators,      // Of attention, on the start of the run's validation text. It has no rows.
};

struct Choice {
  std::vector<int32_t> context;  // Not yet cut to the model's length.
  std::vector<int32_t> continuation;
  int64_t characters = 0;  // What acc_norm divides by.
  bool operator==(const Choice&) const = default;
};

struct TaskRow {
  std::vector<Choice> choices;
  int64_t gold = 0;
  int64_t words = 0;  // With `bytes`, what a perplexity is counted over.
  int64_t bytes = 0;
  bool operator==(const TaskRow&) const = default;
};

struct Evaluation {
  Measure measure = Measure::kMultipleChoice;
  std::string task;     // Its metrics are TASK.METRIC.
  int64_t context = 0;  // Above 0, replaces the model's, and the metrics' names end in @CONTEXT.
  int32_t prefix_token = 0;  // What a document's first token is predicted from.
  int64_t sequences = 0;     // How many the indicators are averaged over.
  std::vector<TaskRow> rows;
  bool normalized = false;  // It has acc_norm beside acc.
  // The task always puts the gold choice at one position. That is no class to guess, so the
  // majority rate is the chance rate.
  bool fixed_gold = false;
  // The share of the rows that the model's training text holds, where that text is known.
  std::optional<double> contamination;
  bool operator==(const Evaluation&) const = default;
};

// With a format version. Equal evaluations have equal text.
std::string Serialize(const Evaluation& evaluation);
// Throws BadInput for text that is malformed or of a newer format.
Evaluation ParseEvaluation(std::string_view text);

// Throws BadInput, with the variant's name, if the model cannot take inputs of `context` tokens.
// Only a fixed stream sets such a limit, since rotary positions go on past the trained length.
void CheckContext(const ModelConfig& model, int64_t context);

// TASK.METRIC, then _skip, then @CONTEXT if that is above 0.
std::string MetricName(std::string_view task, std::string_view metric, bool skip, int64_t context);

// The paper's mean is unweighted. For each M of kAveragedMetrics that all of kAveragedTasks have,
// average.M is their mean.
inline constexpr std::string_view kAverageTask = "average";
inline constexpr std::array<std::string_view, 7> kAveragedTasks = {
    "arc_easy", "boolq", "copa", "piqa", "sciq", "rte", "hellaswag"};
inline constexpr std::array<std::string_view, 4> kAveragedMetrics = {"acc", "acc_skip", "chance",
                                                                     "majority"};

// Those means, at each context that `metrics` has them for.
Metrics Averages(const Metrics& metrics);

}  // namespace ablate
