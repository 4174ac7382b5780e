#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ablate/evaluation.h"
#include "client/data/tokenizer/tokenizer.h"

// Benchmark tasks: from a file of rows to an Evaluation, by lm-evaluation-harness 0.4.8's rules.
namespace ablate::tasks {

// Raised whenever the same files and tokenizer would give another Evaluation.
inline constexpr int kRulesVersion = 3;

struct Definition;

struct Task {
  std::string name;
  Measure measure = Measure::kMultipleChoice;
  std::filesystem::path dir;
  std::filesystem::path data;           // Empty if the folder has no rows for it yet.
  std::filesystem::path template_file;  // Empty for a built-in task.
  std::shared_ptr<const Definition> definition;
};

// The paper's nine, in the order of its tables.
std::vector<std::string> BuiltInTasks();

// Those, and then the names of the folder's templates.
std::vector<std::string> TasksIn(const std::filesystem::path& dir);

// Where `ablate data fetch tasks` puts the nine's rows.
std::filesystem::path DefaultTaskDirectory();

// A built-in task, or the user's DIR/NAME.yaml. Neither the folder nor the rows need exist yet.
// Throws BadInput for an unknown name, with the nearest, and for a mistake in the template.
Task FindTask(const std::string& name, const std::filesystem::path& dir);

// As a template spells it.
std::string TypeOf(const Task& task);

// Every file that decides the task's Evaluation. Throws BadInput, with the remedy, if it has no
// rows.
std::vector<std::filesystem::path> FilesOf(const Task& task);

struct RowString {
  std::string key;  // The nearest.
  std::string text;
};

// A row as the text that is scored: the context, then the delimiter and one choice.
struct Example {
  std::string context;
  std::vector<std::string> choices;
  int64_t gold = 0;
  std::string delimiter = " ";
  int64_t words = 0;  // These two as in TaskRow.
  int64_t bytes = 0;
  int64_t row = 0;                 // In the file, from 1.
  std::vector<RowString> strings;  // All that the file has in the row, at any depth.
};

// The first `limit` rows, or all for 0. Throws BadInput as FilesOf does, and with the file and row
// for a missing field or a bad label.
std::vector<Example> ReadExamples(const Task& task, int64_t limit);

struct TaskTokenizer {
  Tokenizer tokenizer;
  int32_t prefix_token = 0;  // The configured start of text, or else the end of text.
};

// From a model's or a dataset's folder. Throws BadInput if it has no usable tokenizer.
TaskTokenizer LoadTaskTokenizer(const std::filesystem::path& dir);

// ReadExamples as token ids. The result fits a model of any context.
Evaluation MakeEvaluation(const Task& task, const TaskTokenizer& tokenizer, int64_t limit);

}  // namespace ablate::tasks
