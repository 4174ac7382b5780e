#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/data/dataset.h"
#include "client/sweep/cells.h"
#include "client/sweep/notes.h"
#include "client/sweep/plan.h"
#include "client/sweep/trial_list.h"
#include "common/study/budget.h"

namespace ablate::sweep {

// A cell's run at one grid point and tuned value, but for its seed.
struct Candidate {
  SweepRun run;
  RunFacts facts;
  const Setting* tuned = nullptr;
  std::string python_files;  // Of the parts that were not run. With the spec, they tell it apart.
  // These two only for a search's pattern.
  Budget budget;
  std::vector<double> python_cache_bytes;  // For each layer, as in the budget.
};

// Finishes a draft with what its trials have found and with the dataset's vocabulary: its mixers,
// then its `ffn` if parameters are matched, and then its length. It has no fixed text yet, and no
// id. Throws BadInput.
Candidate CandidateOf(const SweepFile& sweep, const Cell& cell, const Draft& draft,
                      const Dataset& dataset, int64_t baseline_parameters, TrialList& trials,
                      Notes& notes);

// The tokens that a draft will train on, once its recipe and its execution are found to fit. Under
// train.flops it is an estimate, for which Python layers cost nothing.
int64_t TokensOfDraft(const SweepFile& sweep, const Draft& draft, int64_t vocabulary, Notes& notes);

}  // namespace ablate::sweep
