#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/study/submission.h"
#include "server/scheduler/suite.h"
#include "server/store/sqlite.h"

// Which runs each sweep has, and with a procedure which more it may come to have. Writes belong
// within a transaction, with the effects of telling the scheduler the same.
namespace ablate::server {

// A run of a submission, checked.
struct RunDefinition {
  std::string id;
  std::shared_ptr<const CellLabels> labels;  // A cell's runs share them.
  std::string spec;                          // A serialized RunSpec; the next five come from it.
  int64_t seed = 0;
  std::string dataset;
  int64_t steps = 0;
  int64_t parameters = 0;
  bool needs_code = false;
  Execution execution;
  Suite evaluations;
};

// Without an id and evaluations.
RunDefinition DefineRun(std::shared_ptr<const CellLabels> labels, const RunSpec& spec,
                        Execution execution);

// Replaces the sweep's definition. With a procedure, all the runs are in reserve until TakeUpRuns.
void DefineSweep(Database& database, const std::string& name, int priority,
                 const std::vector<RunDefinition>& runs, const Design& design = {});
Design DesignOf(Database& database, const std::string& name);
void DeleteSweep(Database& database, const std::string& name);

// Moves from the reserve to the end of the sweep all that its procedures want, given the stored
// results, and returns them. Where those have results already, it goes on to what is wanted then.
// It makes those that the submission did not list.
std::vector<RunDefinition> TakeUpRuns(Database& database, const std::string& name);

int64_t RunsInReserve(Database& database, const std::string& name);

}  // namespace ablate::server
