#include "worker/engine/commands/evaluate.h"

#include <chrono>
#include <iostream>
#include <sstream>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/json.h"
#include "worker/engine/commands/model_arguments.h"
#include "worker/engine/eval/evaluate.h"

namespace ablate {

int EvaluateCommand(std::span<char*> words) {
  const Arguments arguments = ModelArguments(words, {"--evaluations", "--threads"});
  if (!arguments.Has("--evaluations")) throw BadInput("evaluate needs --evaluations FILE");
  const OpenedModel opened = OpenModel(arguments);

  std::istringstream lines(ReadFile(arguments.Get("--evaluations"), UINT64_MAX));
  for (std::string line; std::getline(lines, line);) {
    const Evaluation evaluation = ParseEvaluation(line);
    const auto report = [&](Json json) {
      json["task"] = evaluation.task;
      std::cout << DumpJson(json) << '\n' << std::flush;
    };
    const auto progress = [&](double share) { report({{"done", share}}); };
    const auto start = std::chrono::steady_clock::now();
    progress(0);
    const Measurements measurements = Evaluate(*opened.model, evaluation, {}, progress);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    Json metrics = Json::object();
    for (const auto& [name, value] : measurements.metrics) metrics[name] = NumberToJson(value);
    report({{"metrics", metrics}, {"seconds", time.count()}});
  }
  return kExitSuccess;
}

}  // namespace ablate
