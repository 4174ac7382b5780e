#include "client/commands/tasks.h"

#include <iostream>
#include <limits>

#include "client/data/tasks/tasks.h"
#include "client/render/note.h"
#include "client/usage/options.h"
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

constexpr CommandHelp kTasksHelp = {
    "tasks", "List the tasks, or show the text that one scores",
    R"(Without TASK, lists the built-in tasks and the folder's templates, with their
files. With TASK, prints each choice of each row, which checks a template.)",
    R"(  ablate tasks
  ablate tasks my_quiz --task-dir tasks --limit 3 --format json)"};

void TasksCommand(Arguments& arguments) {
  std::string task;  // Empty to list the tasks.
  std::filesystem::path task_dir;
  int limit = 0;
  Format format = Format::kTable;
  arguments.Add({"TASK", "", "A task's name"}, task);
  AddRows(arguments, task_dir, limit);
  AddFormat(arguments, format);
  arguments.Parse();

  const fs::path dir = TaskDirectory(task_dir);
  Print(task.empty() ? ListTasks(dir) : ShowRows(tasks::FindTask(task, dir), limit), format,
        std::cout);
}

const Subcommand kTasksCommand(Group::kModels, 8, kTasksHelp, TasksCommand);

}  // namespace

fs::path TaskDirectory(const fs::path& given) {
  if (given.empty()) return tasks::DefaultTaskDirectory();
  if (!fs::is_directory(given)) throw BadInput(given.string() + ": --task-dir needs a folder");
  return given;
}

void AddRows(Arguments& arguments, std::filesystem::path& task_dir, int& limit) {
  arguments.Add({"--task-dir", "DIR", "The task files; by default what `data fetch` fills"},
                task_dir);
  arguments.AddNumber({"--limit", "N", "Takes each task's first N rows"}, limit, 1,
                      std::numeric_limits<int>::max());
}

}  // namespace ablate
