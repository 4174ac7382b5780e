#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "client/data/tasks/tasks.h"
#include "client/sweep/eval_section.h"
#include "client/sweep/missing.h"
#include "client/sweep/notes.h"
#include "client/sweep/plan.h"

namespace ablate::sweep {

// The evaluations of a sweep. Failures throw BadInput that starts with the place in the sweep file.
class SweepEvaluations {
 public:
  // Finds the tasks, and reads no rows. A task that can be fetched and is not goes to `missing`.
  SweepEvaluations(const EvalSection& section, const PathFinder& paths, Missing& missing,
                   Notes& notes);

  // That the model can take every context.
  void Check(const ModelConfig& model) const;
  // The tasks' metrics that every run will have and that say how good it is.
  std::vector<std::string> CommonMetrics() const;

  // The digests for the runs on a dataset. Tokenizes the tasks and looks for them in the training
  // text, unless the cache has the result. Refuses a task that is mostly there.
  const std::vector<std::string>& Prepare(const Dataset& dataset);

  // Those that were prepared, each once.
  std::vector<EvaluationFile> Files() const;

 private:
  struct NamedTask {
    tasks::Task task;
    Location where;
  };

  void AddTask(const std::string& name, const Location& where, Missing& missing);
  // Of each task.
  std::vector<double> Contamination(const Dataset& dataset) const;
  std::vector<EvaluationFile> Make(const Dataset& dataset) const;

  const EvalSection& section_;
  Notes& notes_;
  std::filesystem::path task_dir_;
  std::vector<NamedTask> tasks_;
  bool has_perplexity_ = false;
  std::map<std::string, std::vector<std::string>> digests_by_dataset_;
  std::map<std::string, std::filesystem::path> path_by_digest_;
};

}  // namespace ablate::sweep
