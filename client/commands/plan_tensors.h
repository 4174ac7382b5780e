#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/sweep/plan.h"
#include "common/base/table.h"

// What `plan` says about the tensors of runs that start from a model folder.
namespace ablate {

struct TensorOrigins {
  std::vector<std::string> kept;
  std::vector<std::string> added;     // They start from the seed.
  std::vector<std::string> left_out;  // Of the folder.
};

// For each run of the plan. It is null for a run that starts from no folder, for one whose Python
// variant has not been run, and on a machine without the engine, which knows a variant's tensors.
using PlanTensors = std::vector<std::shared_ptr<const TensorOrigins>>;
PlanTensors TensorsOfRuns(const sweep::SweepPlan& plan);

// To a table with a row for each run, if the tensors of any are known.
void AddTensorColumns(const PlanTensors& tensors, Table& table);

// For each arm, and for each grid point at which it has other tensors.
void NoteTensors(const sweep::SweepPlan& plan, const PlanTensors& tensors);

// Lines such as "model.layers.{0..3,7}.mlp.{down_proj.weight,up_proj.weight}" that stand for the
// names, and for no others.
std::vector<std::string> TensorPatterns(const std::vector<std::string>& names);

}  // namespace ablate
