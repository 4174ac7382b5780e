#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/cells.h"
#include "client/sweep/eval_section.h"
#include "client/sweep/grid.h"
#include "client/sweep/trials.h"

namespace ablate::sweep {

// Distinct trials, in the order in which they were first added.
class TrialList {
 public:
  explicit TrialList(const std::optional<EvalSection>& eval);

  // Returns the index of the trial of a cell at a grid point, whose model is `shape`.
  size_t Add(const Cell& cell, const GridPoint& point, const ModelConfig& shape,
             const std::string& precision, const std::string& device);

  const std::vector<Trial>& trials() const { return trials_; }

 private:
  int64_t evaluation_context_;
  std::vector<Trial> trials_;
  std::map<std::string, size_t> index_by_id_;
};

}  // namespace ablate::sweep
