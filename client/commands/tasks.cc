#include "client/commands/tasks.h"

#include <iostream>

#include "client/data/tasks/tasks.h"
#include "client/render/note.h"
#include "common/base/error.h"

namespace ablate {
namespace {

namespace fs = std::filesystem;

Value PathOrNull(const fs::path& path) { return path.empty() ? Value() : Value(path.string()); }

Table ListTasks(const fs::path& dir) {
  Table table{{"task", "type", "data", "template"}};
  for (const std::string& name : tasks::TasksIn(dir)) {
    try {
      const tasks::Task task = tasks::FindTask(name, dir);
      table.rows.push_back(
          {name, tasks::TypeOf(task), PathOrNull(task.data), PathOrNull(task.template_file)});
    } catch (const BadInput& error) {
      // The folder may hold YAML that is no template, such as a sweep file.
      Note(std::string("left out: ") + error.what());
    }
  }
  return table;
}

Table ShowRows(const tasks::Task& task, int64_t limit) {
  const bool documents = task.measure == Measure::kPerplexity;
  Table table{{"row", "choice", "gold", "context", "continuation"}};
  if (documents) table.columns = {"row", "words", "bytes", "text"};
  for (const tasks::Example& example : tasks::ReadExamples(task, limit)) {
    if (documents) {
      table.rows.push_back({example.row, example.words, example.bytes, example.choices.front()});
      continue;
    }
    for (int64_t i = 0; i < std::ssize(example.choices); ++i) {
      table.rows.push_back(
          {example.row, i, example.gold, example.context, example.delimiter + example.choices[i]});
    }
  }
  return table;
}

}  // namespace

void TasksCommand(const TasksOptions& options) {
  const fs::path dir = TaskDirectory(options.task_dir);
  Print(options.task.empty() ? ListTasks(dir)
                             : ShowRows(tasks::FindTask(options.task, dir), options.limit),
        options.format, std::cout);
}

fs::path TaskDirectory(const fs::path& given) {
  if (given.empty()) return tasks::DefaultTaskDirectory();
  if (!fs::is_directory(given)) throw BadInput(given.string() + ": --task-dir needs a folder");
  return given;
}

}  // namespace ablate
