#include "client/data/tasks/tasks.h"

#include <algorithm>
#include <cctype>
#include <format>
#include <set>

#include "client/data/dataset.h"
#include "client/data/reader/records.h"
#include "client/data/tasks/definition.h"
#include "common/base/cache_directory.h"
#include "common/base/error.h"
#include "common/base/text/spelling.h"

namespace ablate::tasks {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 100;

// The first of these that exists, or nothing.
fs::path FindFile(const fs::path& stem, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    std::error_code ignored;
    if (fs::path path = fs::path(stem).concat(ending); fs::exists(path, ignored)) return path;
  }
  return {};
}

// A metric's name must split at its dot and its at sign, and a list of tasks at its commas.
bool IsTaskName(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= kMaxNameBytes && std::ranges::all_of(name, allowed) &&
         name != kAverageTask;
}

void CollectStrings(const std::string& key, const Json& value, std::vector<RowString>& strings) {
  if (value.is_string()) strings.push_back({key, value.get<std::string>()});
  if (!value.is_structured()) return;
  for (const auto& part : value.items()) {
    CollectStrings(value.is_object() ? part.key() : key, part.value(), strings);
  }
}

}  // namespace

std::vector<std::string> TasksIn(const fs::path& dir) {
  std::vector<std::string> names = BuiltInTasks();
  std::set<std::string> own;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(dir, ignored)) {
    const fs::path& path = entry.path();
    const bool is_template = path.extension() == ".yaml" || path.extension() == ".yml";
    if (is_template && IsTaskName(path.stem()) && !BuiltInDefinition(path.stem().string())) {
      own.insert(path.stem());
    }
  }
  names.insert(names.end(), own.begin(), own.end());
  return names;
}

fs::path DefaultTaskDirectory() { return DefaultCacheDirectory() / "tasks"; }

Task FindTask(const std::string& name, const fs::path& dir) {
  Task task{.name = name,
            .dir = dir,
            .template_file = FindFile(dir / name, {".yaml", ".yml"}),
            .definition = BuiltInDefinition(name)};
  if (!task.template_file.empty()) {
    if (task.definition || !IsTaskName(name)) {
      throw BadInput(
          std::format("{}: rename this template; a task's name has letters, digits, _ and - alone, "
                      "and is neither '{}' nor that of a built-in task",
                      task.template_file.string(), kAverageTask));
    }
    task.definition = ReadTemplateFile(task.template_file);
  } else if (!task.definition) {
    const std::vector<std::string> names = TasksIn(dir);
    throw BadInput(std::format("{}. A task of your own needs a template, {}",
                               UnknownName("task", name, Nearest(name, names), names),
                               (dir / "TASK.yaml").string()));
  }
  task.measure = task.definition->measure;
  task.data = task.definition->data.empty()
                  ? FindFile(dir / name, {".jsonl", ".parquet", ".jsonl.gz", ".jsonl.zst"})
                  : FindFile(dir / task.definition->data, {""});
  // So that a folder of one's own tasks needs no copy of the nine.
  if (task.data.empty() && task.template_file.empty() && fs::is_directory(dir)) {
    task.data = FindFile(DefaultTaskDirectory() / name, {".parquet"});
  }
  return task;
}

std::vector<fs::path> FilesOf(const Task& task) {
  const bool built_in = task.template_file.empty();
  if (!task.data.empty()) {
    return built_in ? std::vector{task.data} : std::vector{task.data, task.template_file};
  }
  if (!task.definition->data.empty()) {
    throw BadInput(std::format("{}: data names {}, which does not exist",
                               task.template_file.string(),
                               (task.dir / task.definition->data).string()));
  }
  throw BadInput(
      std::format("{0}: no {1}.jsonl or {1}.parquet is there; {2}", task.dir.string(), task.name,
                  built_in ? std::format("`ablate data fetch tasks` downloads the nine tasks to {}",
                                         DefaultTaskDirectory().string())
                           : std::format("add one, or name the file under `data` in {}",
                                         task.template_file.string())));
}

std::vector<Example> ReadExamples(const Task& task, int64_t limit) {
  RecordReader reader(FilesOf(task).front());
  std::vector<Example> examples;
  while (limit == 0 || std::ssize(examples) < limit) {
    const std::optional<Record> record = reader.Next();
    if (!record) break;
    try {
      examples.push_back(task.definition->read(Row(record->fields)));
    } catch (const BadInput& error) {
      throw BadInput(std::format("{}: {}", record->where, error.what()));
    }
    examples.back().row = record->row;
    CollectStrings("", record->fields, examples.back().strings);
  }
  if (examples.empty()) throw BadInput(task.data.string() + ": the file has no rows");
  return examples;
}

}  // namespace ablate::tasks
