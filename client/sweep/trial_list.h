#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/sweep/cells.h"
#include "client/sweep/eval_section.h"
#include "client/sweep/trials.h"

namespace ablate::sweep {

// Distinct trials, in the order in which they were first asked for.
class TrialList {
 public:
  explicit TrialList(const std::optional<EvalSection>& eval);

  // The trial of one part of a model, whose other layers are standard in it. The reference lasts
  // until another trial is added.
  const Trial& Of(const Draft& draft, const Part& part);

  std::vector<Trial>& trials() { return trials_; }

 private:
  int64_t evaluation_context_;
  std::vector<Trial> trials_;
  std::map<std::string, size_t> index_by_id_;
};

}  // namespace ablate::sweep
