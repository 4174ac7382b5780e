#pragma once

#include <string>
#include <utility>
#include <vector>

#include "client/render/comparison.h"

// How a table names its cells, and says what each arm is.
namespace ablate {

bool IsNamedArm(const Cell& cell);
bool HasNamedArms(const Comparison& comparison);

// The arm, with its value on the axes that its baseline lacks.
std::string ArmLabel(const Cell& cell);
// The same with the variant, for a table that shows the placement. A named arm keeps its name.
std::string VariantLabel(const Cell& cell);
// The value of the tuned key, or empty.
std::string TunedLabel(const Cell& cell);

// From a text for each finding, those that are not empty, each behind the name of its cell. An arm
// whose text is the same at every grid point comes once, without a point.
std::vector<std::pair<std::string, std::string>> ByCell(const Comparison& comparison,
                                                        const std::vector<std::string>& texts);

// As the user has named the reference.
std::string AgainstLabel(const Comparison& comparison);

// The text if the comparison's tables give advice, and else nothing.
std::string Advice(const Comparison& comparison, std::string text);

// The first few of the parts, and where to find the rest.
std::string ListedInNote(const Comparison& comparison, std::vector<std::string> parts);

// A line for each arm that is more than its row says, such as "muon: train.optimizer=muon".
std::vector<std::string> ArmNotes(const Comparison& comparison);

// The chosen values, for a table that has no column for them. Empty without tuning.
std::string ChoiceNote(const Comparison& comparison);

}  // namespace ablate
