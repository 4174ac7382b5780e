#pragma once

#include <string>
#include <vector>

#include "client/render/comparison.h"
#include "common/study/statistics/trends.h"

// The layout with a row for each arm of a ladder.
namespace ablate {

bool HasLadder(const Comparison& comparison);

// Empty without a ladder, or without a reference on each rung. They point into the comparison.
std::vector<Scaling> ScalingsOf(const Comparison& comparison);
// The same, but in place of none it throws BadInput with the cause.
std::vector<Scaling> RequireScalings(const Comparison& comparison);

// The arm, as ArmLabel has it.
std::string ScalingLabel(const Comparison& comparison, const Scaling& scaling);
// Such as "improves" or "unresolved: too few rungs".
std::string TrendPhrase(const Scaling& scaling);
// The arms that Holm's adjustment covers.
int64_t CountTrendTests(const Comparison& comparison, const std::vector<Scaling>& scalings);
// How the slopes were measured, and how far they reach.
std::vector<std::string> ScaleNotes(const Comparison& comparison,
                                    const std::vector<Scaling>& scalings);

// For scripts, and for people.
Table ScaleTable(const Comparison& comparison, const std::vector<Scaling>& scalings);
Sheet ScaleSheet(const Comparison& comparison, const std::vector<Scaling>& scalings);

}  // namespace ablate
