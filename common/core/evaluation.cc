#include "ablate/evaluation.h"

#include <algorithm>
#include <format>
#include <optional>

#include "ablate/variants.h"
#include "common/base/error.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr int kEvaluationFormat = 1;
constexpr int64_t kMaxContext = 1 << 20;

// In the order of Measure.
constexpr std::array<std::string_view, 4> kMeasureNames = {"multiple_choice", "last_word",
                                                           "perplexity", "indicators"};

void RequireOfEvaluation(bool holds, std::string_view rule) {
  if (!holds) throw BadInput(std::format("the evaluation is malformed: {}", rule));
}

// A choice leaves out a context that the one before it has.
Json RowToJson(const TaskRow& row) {
  Json choices = Json::array();
  const Choice* previous = nullptr;
  for (const Choice& choice : row.choices) {
    Json json = {{"continuation", choice.continuation}, {"characters", choice.characters}};
    if (!previous || previous->context != choice.context) json["context"] = choice.context;
    choices.push_back(std::move(json));
    previous = &choice;
  }
  return {{"choices", std::move(choices)},
          {"gold", row.gold},
          {"words", row.words},
          {"bytes", row.bytes}};
}

TaskRow RowFromJson(const Json& json) {
  TaskRow row{.gold = json.at("gold"), .words = json.at("words"), .bytes = json.at("bytes")};
  std::vector<int32_t> context;
  for (const Json& choice : json.at("choices")) {
    if (choice.contains("context")) choice.at("context").get_to(context);
    row.choices.push_back({context, choice.at("continuation"), choice.at("characters")});
  }
  return row;
}

void Validate(const Evaluation& evaluation) {
  RequireOfEvaluation(evaluation.context >= 0 && evaluation.context <= kMaxContext,
                      "its context is out of range");
  if (evaluation.measure == Measure::kIndicators) {
    RequireOfEvaluation(evaluation.sequences > 0, "indicators need a sequence");
    return;
  }
  RequireOfEvaluation(!evaluation.task.empty() && !evaluation.rows.empty(),
                      "it needs a task and rows");
  for (const TaskRow& row : evaluation.rows) {
    RequireOfEvaluation(row.gold >= 0 && row.gold < std::ssize(row.choices),
                        "a row lacks its gold choice");
    RequireOfEvaluation(evaluation.measure == Measure::kMultipleChoice || row.choices.size() == 1,
                        "a row has several choices");
    for (const Choice& choice : row.choices) {
      RequireOfEvaluation(
          evaluation.measure == Measure::kPerplexity || !choice.continuation.empty(),
          "a choice has no tokens");
    }
  }
}

// `rest` is what follows the task's name, such as ".acc@128".
std::optional<double> MeanOverTasks(const Metrics& metrics, const std::string& rest) {
  double sum = 0;
  for (const std::string_view task : kAveragedTasks) {
    const auto found = metrics.find(std::string(task) + rest);
    if (found == metrics.end()) return std::nullopt;
    sum += found->second;
  }
  return sum / kAveragedTasks.size();
}

}  // namespace

std::string Serialize(const Evaluation& evaluation) {
  Json rows = Json::array();
  for (const TaskRow& row : evaluation.rows) rows.push_back(RowToJson(row));
  Json json = {{"format", kEvaluationFormat},
               {"measure", kMeasureNames.at(static_cast<size_t>(evaluation.measure))},
               {"task", evaluation.task},
               {"context", evaluation.context},
               {"prefix_token", evaluation.prefix_token},
               {"sequences", evaluation.sequences},
               {"normalized", evaluation.normalized},
               {"fixed_gold", evaluation.fixed_gold},
               {"rows", std::move(rows)}};
  if (evaluation.contamination) json["contamination"] = *evaluation.contamination;
  return DumpJson(json);
}

Evaluation ParseEvaluation(std::string_view text) {
  const Json json = ParseJson(text, "evaluation");
  try {
    if (json.at("format").get<int>() > kEvaluationFormat) {
      throw BadInput("the evaluation is from a newer ablate; upgrade this one");
    }
    const auto* measure = std::ranges::find(kMeasureNames, json.at("measure").get<std::string>());
    RequireOfEvaluation(measure != kMeasureNames.end(), "its measure is unknown");
    Evaluation evaluation{.measure = static_cast<Measure>(measure - kMeasureNames.begin()),
                          .task = json.at("task"),
                          .context = json.at("context"),
                          .prefix_token = json.at("prefix_token"),
                          .sequences = json.at("sequences"),
                          .normalized = json.at("normalized"),
                          .fixed_gold = json.at("fixed_gold")};
    if (json.contains("contamination"))
      evaluation.contamination = json["contamination"].get<double>();
    for (const Json& row : json.at("rows")) evaluation.rows.push_back(RowFromJson(row));
    Validate(evaluation);
    return evaluation;
  } catch (const Json::exception& error) {
    throw BadInput(std::format("the evaluation is malformed: {}", error.what()));
  }
}

void CheckContext(const ModelConfig& model, int64_t context) {
  if (context <= model.context) return;
  for (const std::string& variant : model.layer_mixers) {
    if (VariantNamed(variant).fixed_stream == FixedStream::kNone) continue;
    throw BadInput(
        std::format("{0} cannot be evaluated at context {1}, because its fixed stream has only the "
                    "model's {2} positions; ask for at most {2}",
                    variant, context, model.context));
  }
}

std::string MetricName(std::string_view task, std::string_view metric, bool skip, int64_t context) {
  return std::format("{}.{}{}{}", task, metric, skip ? "_skip" : "",
                     context > 0 ? "@" + std::to_string(context) : "");
}

Metrics Averages(const Metrics& metrics) {
  const std::string first = std::string(kAveragedTasks.front()) + ".";
  Metrics averages;
  for (const auto& [name, value] : metrics) {
    if (!name.starts_with(first)) continue;
    const std::string rest = name.substr(first.size() - 1);
    const std::string metric = rest.substr(1, rest.find('@') - 1);
    if (std::ranges::find(kAveragedMetrics, metric) == kAveragedMetrics.end()) continue;
    if (const auto mean = MeanOverTasks(metrics, rest)) {
      averages[std::string(kAverageTask) + rest] = *mean;
    }
  }
  return averages;
}

}  // namespace ablate
