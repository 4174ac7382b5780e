#include "worker/engine/eval/task_metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "worker/engine/eval/bootstrap.h"

namespace ablate {
namespace {

using RowScores = std::vector<std::vector<ContinuationScore>>;

void AddAccuracy(const std::string& name, double right, size_t rows, Metrics& metrics) {
  const auto count = static_cast<double>(rows);
  const double share = right / count;
  metrics[name] = share;
  if (rows > 1) metrics[name + "_stderr"] = std::sqrt(share * (1 - share) / (count - 1));
}

// Ties go to the earliest choice.
bool PicksGold(const TaskRow& row, const std::vector<ContinuationScore>& scores, bool normalized) {
  std::vector<double> values;
  for (size_t i = 0; i < scores.size(); ++i) {
    const double divisor = normalized ? static_cast<double>(row.choices[i].characters) : 1;
    values.push_back(divisor > 0 ? scores[i].log_probability / divisor
                                 : -std::numeric_limits<double>::infinity());
  }
  return std::ranges::max_element(values) - values.begin() == row.gold;
}

Metrics MultipleChoiceMetrics(const Evaluation& evaluation, const RowScores& scores) {
  Metrics metrics;
  for (const bool normalized : {false, true}) {
    if (normalized && !evaluation.normalized) continue;
    double right = 0;
    for (size_t row = 0; row < scores.size(); ++row) {
      if (PicksGold(evaluation.rows[row], scores[row], normalized)) ++right;
    }
    AddAccuracy(normalized ? "acc_norm" : "acc", right, scores.size(), metrics);
  }
  double nats = 0;
  double bytes = 0;
  for (size_t row = 0; row < scores.size(); ++row) {
    nats -= scores[row][evaluation.rows[row].gold].log_probability;
    bytes += static_cast<double>(evaluation.rows[row].bytes);
  }
  // A stored evaluation may be without them.
  if (bytes > 0) metrics["gold_bits_per_byte"] = nats / bytes / std::numbers::ln2;
  return metrics;
}

Metrics LastWordMetrics(const RowScores& scores) {
  std::vector<double> log_probabilities;
  double sum = 0;
  double right = 0;
  for (const auto& row : scores) {
    log_probabilities.push_back(row.front().log_probability);
    sum += row.front().log_probability;
    if (row.front().greedy) ++right;
  }
  Metrics metrics = {{"perplexity", std::exp(-sum / static_cast<double>(scores.size()))}};
  if (scores.size() > 1) metrics["perplexity_stderr"] = BootstrapPerplexityError(log_probabilities);
  AddAccuracy("acc", right, scores.size(), metrics);
  return metrics;
}

Metrics PerplexityMetrics(const Evaluation& evaluation, const RowScores& scores) {
  double nats = 0;
  double words = 0;
  double bytes = 0;
  for (size_t row = 0; row < scores.size(); ++row) {
    nats -= scores[row].front().log_probability;
    words += static_cast<double>(evaluation.rows[row].words);
    bytes += static_cast<double>(evaluation.rows[row].bytes);
  }
  return {{"word_perplexity", std::exp(nats / words)},
          {"byte_perplexity", std::exp(nats / bytes)},
          {"bits_per_byte", nats / bytes / std::numbers::ln2}};
}

}  // namespace

Metrics TaskMetrics(const Evaluation& evaluation, const RowScores& scores) {
  if (evaluation.measure == Measure::kPerplexity) return PerplexityMetrics(evaluation, scores);
  Metrics metrics = evaluation.measure == Measure::kLastWord
                        ? LastWordMetrics(scores)
                        : MultipleChoiceMetrics(evaluation, scores);
  const auto is_nan = [](const auto& score) { return std::isnan(score.log_probability); };
  if (std::ranges::any_of(scores,
                          [&](const auto& row) { return std::ranges::any_of(row, is_nan); })) {
    for (auto& [name, value] : metrics) value = std::numeric_limits<double>::quiet_NaN();
  }
  return metrics;
}

Metrics GuessingMetrics(const Evaluation& evaluation) {
  if (evaluation.measure != Measure::kMultipleChoice) return {};
  double chance = 0;
  double commonest = 0;
  std::map<int64_t, double> rows_by_gold;
  for (const TaskRow& row : evaluation.rows) {
    chance += 1 / static_cast<double>(row.choices.size());
    commonest = std::max(commonest, ++rows_by_gold[row.gold]);
  }
  const auto rows = static_cast<double>(evaluation.rows.size());
  return {{"chance", chance / rows},
          {"majority", (evaluation.fixed_gold ? chance : commonest) / rows}};
}

}  // namespace ablate
