#pragma once

#include <functional>
#include <string>

#include "client/data/tasks/row.h"
#include "client/data/tasks/tasks.h"

namespace ablate::tasks {

// How a task turns rows into text.
struct Definition {
  Measure measure = Measure::kMultipleChoice;
  std::function<Example(const Row&)> read;
  bool normalized = false;  // These two as in Evaluation.
  bool fixed_gold = false;
  std::string data;  // The file of rows, from the task folder, if not the task's name finds it.
};

// For a perplexity that is counted over the words and bytes of `original`.
Example Document(std::string scored, std::string_view original);

// Cut before the last space.
Example LastWord(std::string_view text);

// Null unless the name is one of BuiltInTasks().
std::shared_ptr<const Definition> BuiltInDefinition(std::string_view name);

// Throws BadInput with the file and line of a mistake.
std::shared_ptr<const Definition> ReadTemplateFile(const std::filesystem::path& file);

}  // namespace ablate::tasks
