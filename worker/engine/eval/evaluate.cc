#include "worker/engine/eval/evaluate.h"

#include <algorithm>
#include <format>

#include "common/base/error.h"
#include "worker/engine/eval/indicators.h"
#include "worker/engine/eval/task_metrics.h"
#include "worker/engine/eval/task_scores.h"

namespace ablate {
namespace {

void CheckIds(const Evaluation& evaluation, int64_t vocabulary) {
  const auto check = [&](int32_t id) {
    if (id >= 0 && id < vocabulary) return;
    throw BadInput(
        std::format("{} has the token id {}, outside the model's vocabulary of {}; the tokenizer "
                    "is not this model's",
                    evaluation.task, id, vocabulary));
  };
  check(evaluation.prefix_token);
  for (const TaskRow& row : evaluation.rows) {
    for (const Choice& choice : row.choices) {
      std::ranges::for_each(choice.context, check);
      std::ranges::for_each(choice.continuation, check);
    }
  }
}

// On as many whole sequences as the text has, or else on one short one.
std::vector<Indicator> Indicators(Decoder& model, const Evaluation& evaluation, int64_t length,
                                  std::span<const int64_t> text) {
  if (text.empty()) throw BadInput("indicators need validation text, and there is none");
  length = std::min(length, std::ssize(text));
  std::vector<std::vector<int64_t>> sequences;
  for (; std::ssize(sequences) < evaluation.sequences && std::ssize(text) >= length;
       text = text.subspan(length)) {
    sequences.emplace_back(text.begin(), text.begin() + length);
  }
  std::vector<Indicator> indicators = Inspect(model, sequences);
  if (evaluation.context > 0) {
    for (Indicator& indicator : indicators)
      indicator.name += std::format("@{}", evaluation.context);
  }
  return indicators;
}

}  // namespace

Measurements Evaluate(Decoder& model, const Evaluation& evaluation, std::span<const int64_t> text,
                      const EvaluationProgress& progress) {
  const ModelConfig& config = model.config();
  const int64_t length = evaluation.context > 0 ? evaluation.context : config.context;
  CheckContext(config, length);
  if (evaluation.measure == Measure::kIndicators) {
    return {.indicators = Indicators(model, evaluation, length, text)};
  }
  CheckIds(evaluation, config.vocabulary);

  Measurements measurements;
  const auto add = [&](const Metrics& metrics, bool skip) {
    for (const auto& [name, value] : metrics) {
      measurements.metrics[MetricName(evaluation.task, name, skip, evaluation.context)] = value;
    }
  };
  add(GuessingMetrics(evaluation), false);
  if (evaluation.contamination) add({{"contamination", *evaluation.contamination}}, false);
  const int passes = config.is_hybrid() ? 2 : 1;
  for (int pass = 0; pass < passes; ++pass) {
    const bool skip = pass == 1;
    const auto scores = ScoreRows(model, evaluation, length,
                                  skip ? Layers::kSkipVariants : Layers::kAll, [&](double share) {
                                    if (progress) progress((pass + share) / passes);
                                  });
    add(TaskMetrics(evaluation, scores), skip);
  }
  return measurements;
}

}  // namespace ablate
