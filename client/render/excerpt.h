#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/render/comparison.h"
#include "common/study/statistics/trends.h"

// Which of a comparison's cells a table shows, and what it calls them. Neither changes a verdict.
namespace ablate {

// Only the cells that `keep` accepts, and their references. The verdicts stay adjusted over all
// cells, since rows may be chosen for what they show. Of the whole's `scalings`, it leaves those
// with all their rungs in the excerpt, and makes them point into it.
Comparison Excerpt(Comparison whole, const std::function<bool(const Cell&)>& keep,
                   std::vector<Scaling>* scalings = nullptr);

// Accepts the cells of these arms, or all if none is named. A variant stands for all its
// placements. Throws BadInput, which lists the arms.
std::function<bool(const Cell&)> OfArms(const Comparison& comparison,
                                        const std::vector<std::string>& arms);

// Each of `names` is ARM=TEXT, where a variant will do for the arm. Throws BadInput if there is no
// such arm, or if a reader could no longer tell two arms apart.
void NameArms(Comparison& comparison, const std::vector<std::string>& names);

}  // namespace ablate
