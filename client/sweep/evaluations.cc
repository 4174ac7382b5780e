#include "client/sweep/evaluations.h"

#include <algorithm>
#include <format>
#include <optional>

#include "client/data/tasks/contamination.h"
#include "client/data/tasks/definition.h"
#include "client/sweep/evaluation_cache.h"
#include "common/base/cache_directory.h"
#include "common/base/digest/digest.h"
#include "common/base/text/spelling.h"

namespace ablate::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAllTasks = "all";
constexpr double kMostContamination = 0.5;

// A line for each file, with the ending of its name, which says how it is read.
std::string Describe(const std::vector<fs::path>& files) {
  std::string lines;
  for (const fs::path& file : files) {
    lines += std::format("{} {}\n", DigestOfFile(file), file.extension().string());
  }
  return lines;
}

}  // namespace

SweepEvaluations::SweepEvaluations(const EvalSection& section, const PathFinder& paths,
                                   Missing& missing, Notes& notes)
    : section_(section), notes_(notes) {
  if (section.tasks.empty() && section.needs_tasks) {
    section.needs_tasks->where.Fail(std::format("{} needs eval.tasks; name some, or write {}",
                                                section.needs_tasks->key, kAllTasks));
  }
  task_dir_ = section.task_dir ? paths.FindFolder(*section.task_dir, "eval.task_dir")
                               : tasks::DefaultTaskDirectory();
  for (const Node& name : section.tasks) {
    const bool is_all = Fold(name.text) == kAllTasks;
    for (const std::string& each : is_all ? tasks::BuiltInTasks() : std::vector{name.text}) {
      AddTask(each, name.where, missing);
    }
  }
  if (!section.contexts.empty() && !has_perplexity_) {
    notes.Add("eval.contexts has no effect without a perplexity task, such as wikitext");
  }
}

void SweepEvaluations::AddTask(const std::string& name, const Location& where, Missing& missing) {
  tasks::Task task = where.Blame([&] { return tasks::FindTask(name, task_dir_); });
  for (const NamedTask& earlier : tasks_) {
    if (earlier.task.name == task.name) return;
  }
  const hub::Source* source = hub::FindSource(hub::Kind::kTask, task.name);
  if (task.data.empty() && source != nullptr && !section_.task_dir) {
    missing.Add({source}, where);
  } else {
    where.Blame([&] { return tasks::FilesOf(task); });
  }
  has_perplexity_ = has_perplexity_ || task.measure == Measure::kPerplexity;
  tasks_.push_back({std::move(task), where});
}

void SweepEvaluations::Check(const ModelConfig& model) const {
  if (!has_perplexity_) return;
  for (const auto& [context, where] : section_.contexts) {
    where.Blame([&] { CheckContext(model, context); });
  }
}

std::vector<std::string> SweepEvaluations::CommonMetrics() const {
  std::vector<std::string> names;
  size_t averaged = 0;
  for (const auto& [task, where] : tasks_) {
    const auto add = [&](std::string_view metric, int64_t context = 0) {
      names.push_back(MetricName(task.name, metric, /*skip=*/false, context));
    };
    averaged += std::ranges::count(kAveragedTasks, task.name);
    if (task.measure != Measure::kPerplexity) {
      add("acc");
      add(task.measure == Measure::kLastWord ? "perplexity" : "gold_bits_per_byte");
      if (task.definition->normalized) add("acc_norm");
      continue;
    }
    for (const char* metric : {"word_perplexity", "byte_perplexity", "bits_per_byte"}) {
      add(metric);
      for (const auto& [context, place] : section_.contexts) add(metric, context);
    }
  }
  if (averaged == kAveragedTasks.size()) {
    names.push_back(MetricName(kAverageTask, "acc", /*skip=*/false, 0));
  }
  return names;
}

const std::vector<std::string>& SweepEvaluations::Prepare(const Dataset& dataset) {
  const auto [digests, is_new] = digests_by_dataset_.try_emplace(dataset.digest);
  if (is_new) {
    for (const EvaluationFile& file : Make(dataset)) {
      digests->second.push_back(file.digest);
      path_by_digest_[file.digest] = file.path;
    }
  }
  return digests->second;
}

std::vector<double> SweepEvaluations::Contamination(const Dataset& dataset) const {
  std::vector<std::vector<tasks::Example>> rows;
  rows.reserve(tasks_.size());
  for (const auto& [task, where] : tasks_) {
    rows.push_back(where.Blame([&] { return tasks::ReadExamples(task, section_.limit); }));
  }
  const Reporter reporter{[&](std::string_view line) { notes_.Progress(line); }};
  std::vector<double> shares = tasks::Contamination(rows, dataset, reporter);
  for (size_t i = 0; i < tasks_.size(); ++i) {
    if (shares[i] <= kMostContamination) continue;
    tasks_[i].where.Fail(std::format(
        "{0}.contamination is {1:.2f}: the training text holds more than half of the rows in {2}, "
        "so a score would measure memory; take that text out of the data, or {0} out of eval.tasks",
        tasks_[i].task.name, shares[i], tasks_[i].task.data.string()));
  }
  return shares;
}

std::vector<EvaluationFile> SweepEvaluations::Make(const Dataset& dataset) const {
  const EvaluationCache cache(DefaultCacheDirectory());
  // The text of an empty evaluation changes with the format.
  const std::string shared = std::format("{} {} {} {}\n", tasks::kRulesVersion,
                                         Serialize(Evaluation()), section_.limit, dataset.digest);
  std::vector<std::string> rows_of_tasks;
  rows_of_tasks.reserve(tasks_.size());
  for (const auto& [task, where] : tasks_) {
    rows_of_tasks.push_back(where.Blame([&] { return Describe(tasks::FilesOf(task)); }));
  }
  std::optional<tasks::TaskTokenizer> tokenizer;
  std::vector<double> contamination;
  std::vector<EvaluationFile> files;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    const auto& [task, where] = tasks_[i];
    const std::string& rows = rows_of_tasks[i];
    std::optional<Evaluation> evaluation;
    const auto add = [&](int64_t context) {
      const auto make = [&] {
        where.Blame([&] {
          if (!tokenizer) tokenizer.emplace(tasks::LoadTaskTokenizer(dataset.dir));
          if (!evaluation) evaluation = tasks::MakeEvaluation(task, *tokenizer, section_.limit);
        });
        if (contamination.empty()) contamination = Contamination(dataset);
        if (Describe(tasks::FilesOf(task)) != rows) {
          throw Error(task.name + " changed while it was read; try again");
        }
        evaluation->contamination = context == 0 ? std::optional(contamination[i]) : std::nullopt;
        evaluation->context = context;
        return Serialize(*evaluation);
      };
      const std::string recipe = std::format("{}{}{} {}", shared, rows, task.name, context);
      files.push_back(cache.Recall(recipe, make));
    };
    add(0);
    if (task.measure != Measure::kPerplexity) continue;
    for (const auto& [context, place] : section_.contexts) add(context);
  }
  if (section_.indicator_sequences > 0) {
    files.push_back(cache.Store(Serialize(
        Evaluation{.measure = Measure::kIndicators, .sequences = section_.indicator_sequences})));
  }
  return files;
}

std::vector<EvaluationFile> SweepEvaluations::Files() const {
  std::vector<EvaluationFile> files;
  files.reserve(path_by_digest_.size());
  for (const auto& [digest, path] : path_by_digest_) files.push_back({digest, path});
  return files;
}

}  // namespace ablate::sweep
