#include <algorithm>
#include <format>
#include <iostream>
#include <sstream>

#include "client/commands/engine_call.h"
#include "client/commands/tasks.h"
#include "client/data/tasks/tasks.h"
#include "client/render/console_reporter.h"
#include "client/render/note.h"
#include "client/render/text.h"
#include "client/usage/options.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/text/spelling.h"

namespace ablate {
namespace {

struct EvalOptions {
  std::filesystem::path model;
  std::vector<std::string> tasks;  // Each may be several names with commas.
  std::filesystem::path task_dir;
  int limit = 0;
  int context = 0;
  EngineOptions engine;
  int threads = 0;
  Format format = Format::kTable;
};

std::vector<std::string> TaskNames(const std::vector<std::string>& lists) {
  if (lists.empty()) return tasks::BuiltInTasks();
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    std::istringstream parts(list);
    for (std::string part; std::getline(parts, part, ',');) {
      const std::string name(Trim(part));
      if (!name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  if (names.empty()) throw BadInput("--tasks needs names, such as piqa,sciq");
  return names;
}

std::vector<Evaluation> ReadEvaluations(const EvalOptions& options) {
  const std::filesystem::path dir = TaskDirectory(options.task_dir);
  std::vector<tasks::Task> found;
  for (const std::string& name : TaskNames(options.tasks)) {
    found.push_back(tasks::FindTask(name, dir));
  }
  if (!std::filesystem::is_directory(options.model)) {
    throw BadInput(options.model.string() + ": no such folder; `ablate export` makes a run's");
  }
  const tasks::TaskTokenizer tokenizer = tasks::LoadTaskTokenizer(options.model);
  std::vector<Evaluation> evaluations;
  for (const tasks::Task& task : found) {
    evaluations.push_back(tasks::MakeEvaluation(task, tokenizer, options.limit));
    evaluations.back().context = options.context;
  }
  return evaluations;
}

// A row for each metric, beside its standard error and what guessing would score.
Table MetricTable(const std::vector<Evaluation>& evaluations, const Metrics& metrics,
                  int64_t context) {
  Table table{{"task", "rows", "metric", "value", "stderr", "chance", "majority"}};
  const auto add_task = [&](const std::string& task, const Value& rows) {
    const auto value = [&](const std::string& metric, bool skip) {
      const auto found = metrics.find(MetricName(task, metric, skip, context));
      return found == metrics.end() ? Value() : Value(found->second);
    };
    for (const bool skip : {false, true}) {
      for (const std::string metric : {"perplexity", "acc", "acc_norm", "gold_bits_per_byte",
                                       "word_perplexity", "byte_perplexity", "bits_per_byte"}) {
        const std::string name = MetricName(task, metric, skip, context);
        if (!metrics.contains(name)) continue;
        table.rows.push_back({task, rows, name.substr(task.size() + 1), value(metric, skip),
                              value(metric + "_stderr", skip), value("chance", false),
                              value("majority", false)});
      }
    }
  };
  for (const Evaluation& evaluation : evaluations) {
    add_task(evaluation.task, std::ssize(evaluation.rows));
  }
  add_task(std::string(kAverageTask), {});
  return table;
}

void PrintJson(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, value] : metrics) json[name] = NumberToJson(value);
  std::cout << DumpJson(json, 2) << '\n';
}

constexpr CommandHelp kEvalHelp = {
    "eval", "Score a model on benchmark tasks",
    R"(Scores as lm-evaluation-harness 0.4.8 does, zero-shot, and a hybrid again under
skip. A task's rows are DIR/TASK.jsonl or DIR/TASK.parquet, and a task of your
own has a template, DIR/TASK.yaml. With --context, names end in @L.)",
    R"(  ablate eval models/baseline
  ablate eval models/baseline --tasks piqa,sciq --task-dir tasks --limit 100
  ablate eval models/hybrid --tasks wikitext --context 128 --format json)"};

int EvalCommand(Arguments& arguments) {
  EvalOptions options;
  arguments.Add(Positional("MODEL", "A model folder"), options.model);
  arguments.Add({"--tasks", "A,B", "Which tasks; by default the paper's nine"}, options.tasks);
  AddRows(arguments, options.task_dir, options.limit);
  arguments.AddNumber({"--context", "L", "The longest input, in place of the model's"},
                      options.context, 1, 1 << 20);
  AddEngineOptions(arguments, options.engine);
  arguments.AddNumber({"--threads", "N", "By default one for each usable core"}, options.threads, 1,
                      1 << 12);
  AddFormat(arguments, options.format);
  arguments.Parse();

  const std::vector<Evaluation> evaluations = ReadEvaluations(options);
  std::string input;
  for (const Evaluation& evaluation : evaluations) input += Serialize(evaluation) + '\n';
  std::vector<std::string> words = {"--evaluations", kEngineInput};
  if (options.threads > 0) {
    words.insert(words.end(), {"--threads", std::to_string(options.threads)});
  }

  Metrics metrics;
  size_t finished = 0;
  ProgressMeter meter(ConsoleReporter());
  const auto on_line = [&](std::string_view line) {
    const Json report = ParseJson(line, "the engine's report");
    const Evaluation& evaluation = evaluations.at(finished);
    const std::string task = evaluation.task + ": " + Counted(std::ssize(evaluation.rows), "row");
    if (!report.contains("metrics")) {
      const double share = report.at("done");
      const auto describe = [&](Seconds /*elapsed*/) {
        return std::format("{}, {:.0f}% (task {} of {})", task, 100 * share, finished + 1,
                           evaluations.size());
      };
      return meter.Show(describe, /*at_once=*/share == 0 && TerminalSize());
    }
    for (const auto& [name, value] : report["metrics"].items()) {
      metrics[name] = NumberFromJson(value);
    }
    Note(std::format("{} in {:.2f} s", task, report.at("seconds").get<double>()));
    ++finished;
  };
  const int code = CallEngine("evaluate", options.model, options.engine, words, input, on_line);
  if (code != kExitSuccess) return code;

  metrics.merge(Averages(metrics));
  if (options.format == Format::kJson) {
    PrintJson(metrics);
  } else {
    Print(MetricTable(evaluations, metrics, options.context), options.format, std::cout);
  }
  return kExitSuccess;
}

const Subcommand kEvalCommand(Group::kModels, 7, kEvalHelp, EvalCommand);

}  // namespace
}  // namespace ablate
