#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "client/sweep/candidate.h"
#include "client/sweep/plan.h"
#include "client/sweep/search_section.h"

// What a plan holds for a search, besides its patterns.
namespace ablate::sweep {

// `candidates` are all of the sweep's. Throws BadInput if the search is too large.
Search SearchOf(const SearchSection& section, std::string metric,
                const std::vector<Candidate>& candidates);

// Whether a trial has that metric only after the sweep's `eval`.
bool NeedsEvaluation(std::string_view metric);

// Lists the trials that are known before any result, ahead of the other runs. The coordinator would
// make the same ones, but users can then read them in the plan.
void AddFirstTrials(const std::vector<Candidate>& candidates, SweepPlan& plan);

}  // namespace ablate::sweep
